"""An empty Streamlit app, whose latency is Streamlit's own overhead."""

import streamlit as st


def render_empty_page():
    st.title("Empty")


def render_control_page():
    st.title("Control")
    st.selectbox("Choice", ["One", "Two"])


def render_chart_page():
    st.title("Chart")
    st.plotly_chart({"data": [{"type": "bar", "y": [1, 2]}], "layout": {"template": "none"}})


def main():
    pages = [
        st.Page(render_empty_page, title="Empty"),
        st.Page(render_control_page, title="Control"),
        st.Page(render_chart_page, title="Chart"),
    ]
    st.navigation(pages).run()


app = st.App(main)
