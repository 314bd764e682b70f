from importlib.metadata import version as installed_version

project = "arraybandits"
release = installed_version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_theme = "furo"
autodoc_typehints = "none"
autodoc_member_order = "groupwise"


def setup(app):
    def from_scikit_learn(app, what, name, member, skip, options):
        return True if "sklearn" in str(getattr(member, "__module__", "")) else None

    app.connect("autodoc-skip-member", from_scikit_learn)
