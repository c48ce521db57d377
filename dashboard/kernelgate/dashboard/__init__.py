"""The Streamlit dashboard. `kernelgate dashboard` serves it."""
