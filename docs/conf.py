"""Sphinx's settings for `python -m lessons site DIR`."""

project = html_title = "minidl"
extensions = ["myst_nb", "sphinx-mathjax-offline"]
include_patterns = ["*.md", "docs/*.md", "lessons/*.ipynb"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # the notebooks have been run by then
nb_merge_streams = True
nb_output_stderr = "remove"  # progress, and the notice that kernels are being compiled
nb_code_prompt_show, nb_code_prompt_hide = "Show the drawing's code", "Hide the drawing's code"

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_static_path, html_css_files = ["site.css"], ["site.css"]
