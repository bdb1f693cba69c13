"""What the checker would have reported, had a warning or a summary's limits not hidden it."""

from warpforth.diagnostics.sites import Site, describe_site


class UntypableError(Exception):
    def __init__(self, code: str, site: Site, complaint: str) -> None:
        self.code, self.site, self.message = code, site, f"{describe_site(site)} {complaint}"
