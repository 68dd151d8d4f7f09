"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from tdar_tf.config import ReadSettings
from tdar_tf.errors import InputError

Names = Mapping[str, tuple[str, ...]]
"""Each role's usual names, in tiers. The first tier with a match decides, and two matches in it are ambiguous."""

SKIP = "none"
LIST_MARK = "\x1f"
"""Stands between the parts of a list once it is a text cell."""
OTHER = "other "
"""Before its name, the role of a column of the items that may be an attribute."""

_ITEM = (
    "parentasin",
    "itemid productid asin businessid movieid bookid articleid listingid itemno productcode",
    "sku productsku lineitemsku stockcode isbn itemnumber itemcode productno productnumber articleno articlenumber",
    "item product business movie book",
)
REVIEW_NAMES: Names = {
    "user": (
        "userid reviewerid customerid clientid buyerid memberid visitorid authorid",
        "customerno customernumber clientno clientnumber memberno membernumber customercode",
        "user reviewer customer client buyer username",
        "email customeremail",
    ),
    "item": _ITEM,
    "text": ("text reviewtext reviewbody reviewcontent review", "body content comment comments feedback"),
    "rating": ("rating overall stars starrating reviewrating reviewscore", "score"),
    "time": (
        "timestamp unixreviewtime",
        "date datetime reviewdate reviewtime reviewedat",
        "orderdate purchasedate invoicedate createdat created",
        "time",
    ),
    "split": ("split",),
}
ITEM_NAMES: Names = {
    "item": (*_ITEM, "id"),
    "title": ("title producttitle itemtitle", "name productname itemname"),
    "description": ("description productdescription itemdescription", "text body summary overview plot synopsis"),
    "features": ("features", "feature"),
    "categories": ("categories", "category", "genres", "genre"),
    "brand": ("brand",),
}
# Amounts, addresses, and figures that sum up sales or reviews, which would tell of held-out rows.
_NO_ATTRIBUTE = re.compile(
    r"price|^cost|url$|^link|image|^videos$|rating|rank$|^sales|sold$|reviews|(?<!dis)count$|^also|^related|^similar"
    r"|^bought|^details$|^item$|^unnamed|^index$|^$"
)


class Layout:
    """Finds the roles in one table after another, and remembers what it found.

    A column named by option is used in the tables that have it, and the others go by the usual names.
    """

    def __init__(self, usual: Names, required: Sequence[str], named: Mapping[str, str | None]) -> None:
        self.named = {role: name for role, name in named.items() if name and name != SKIP}
        self.usual = {role: tiers for role, tiers in usual.items() if role in required or named.get(role) != SKIP}
        self.required = required
        self.has_options = usual is REVIEW_NAMES
        self.found: dict[str, set[str]] = {}
        self.offered: dict[str, None] = {}

    @classmethod
    def of_reviews(cls, settings: ReadSettings) -> "Layout":
        named = {role: getattr(settings, f"{role}_column", None) for role in REVIEW_NAMES}
        if settings.min_rating is None:
            named["rating"] = SKIP
        return cls(REVIEW_NAMES, ("user", "item"), named)

    @classmethod
    def of_items(cls, settings: ReadSettings) -> "Layout":
        return cls(ITEM_NAMES, ("item",), {"item": settings.item_column})

    def score(self, names: Sequence[str]) -> int:
        """How many roles these names could fill, which tells a header from a title."""
        return sum(bool(self._matches(role, names)) for role in self.usual)

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """The position of each role that has a column."""
        self.offered |= dict.fromkeys(names)
        places = {}
        for role in self.usual:
            matches = self._matches(role, names)
            if len(matches) > 1:
                rivals = " or ".join(repr(names[place]) for place in matches)
                raise self.refusal(f"The {role} column could be {rivals}", role, names)
            if matches:
                places[role] = matches[0]
                self.found.setdefault(role, set()).add(names[matches[0]])
            elif role in self.required:
                raise self.refusal(f"Found no {role} column{self._called(role)}", role, names)
        return places if self.has_options else places | self._others(names, places)

    def _others(self, names: Sequence[str], places: dict[str, int]) -> dict[str, int]:
        used = {place for role, place in places.items() if role not in ("categories", "brand")}
        return {
            OTHER + name.strip(): place
            for place, name in enumerate(names)
            if place not in used and not _NO_ATTRIBUTE.search(plain(name))
        }

    def check_found(self, *roles: str) -> None:
        """After the last table: one of them had each of these roles, and each column that was named."""
        for role in (*self.named, *roles):
            found = {plain(name) for name in self.found.get(role, ())}
            if not found or (role in self.named and plain(self.named[role]) not in found):
                raise self.refusal(f"Found no {role} column{self._called(role)}", role, list(self.offered))

    def refusal(self, cause: str, role: str, names: Sequence[str]) -> InputError:
        listed = ", ".join(f"{name!r:.40}" for name in names[:40] if name) or "none"
        fix = f"Name it with {option(f'{role}_column')}" if self.has_options and role != "split" else None
        return InputError(f"{cause}. The columns are: {listed}. {fix or f'Call exactly one {role!r}'}.")

    def _called(self, role: str) -> str:
        return f" called {self.named[role]!r}" if role in self.named else ""

    def _matches(self, role: str, names: Sequence[str]) -> list[int]:
        spelled = [plain(name) for name in names]
        if (wanted := self.named.get(role)) in names:
            return [place for place, name in enumerate(names) if name == wanted]
        taken = {plain(name) for name in self.named.values()}
        tiers = [{plain(wanted)} if wanted else set(), *(set(tier.split()) - taken for tier in self.usual[role])]
        for tier in tiers:
            if matches := [place for place, name in enumerate(spelled) if name in tier]:
                return matches
        return []


def option(setting: str) -> str:
    """How a message names a reading setting."""
    return f"--{setting.replace('_', '-')} (for a source, --set source.{setting}=...)"


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
