"""The public page: one HTML file that needs nothing from anywhere else."""

from jinja2 import Environment, PackageLoader

from .page_model import Page


def render(page: Page) -> bytes:
    templates = Environment(loader=PackageLoader("provenance.release"), autoescape=True)
    return templates.get_template("index.html").render(page=page).encode(errors="backslashreplace")
