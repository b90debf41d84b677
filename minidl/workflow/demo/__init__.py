"""The local page of `minidl demo`. Only server.py and page.py need Gradio."""
