"""Linear shows HTML comments, and lets a client choose ids. So the id of what we post holds its marker."""

from uuid import UUID

from the_loop.integrations.shared.markup import digest


def id_for(marker: str) -> str:
    """A UUID of version 4. The digits that are left over check the rest, so that no random id passes for ours."""
    check = digest("linear", marker)
    return str(UUID(f"{marker[:12]}4{check[:3]}8{check[3:10]}{marker[12:]}"))


def marker_in(id: str) -> str:
    digits = id.replace("-", "")
    marker = digits[:12] + digits[24:]
    try:
        return marker if id_for(marker) == id else ""
    except ValueError:
        return ""
