"""The script that Streamlit runs: the navigation table."""

import streamlit as st

from kernelgate.dashboard.views import variants

st.set_page_config(page_title="kernelgate", layout="wide")
st.navigation([st.Page(variants.show, title="Variants", url_path="variants", default=True)]).run()
