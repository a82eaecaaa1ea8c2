from tests.web.browser import open_page, page

__all__ = ["open_page", "page"]
