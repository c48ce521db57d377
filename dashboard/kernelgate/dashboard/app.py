"""The script that Streamlit runs."""

from kernelgate.dashboard import navigation

navigation.run()
