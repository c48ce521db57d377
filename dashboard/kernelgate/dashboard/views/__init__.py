"""The pages. The folder is not called `pages`, which Streamlit would scan for scripts."""
