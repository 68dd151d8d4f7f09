"""Which column plays which role."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from tdar_tf.config import ReadSettings
from tdar_tf.errors import InputError

Names = Mapping[str, tuple[str, ...]]
"""Each role's usual names, in tiers. The first tier with a match decides, and two matches in it are ambiguous."""

Filled = Callable[[int], int]
"""How many cells of the column at a position hold anything."""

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
    "item": (*_ITEM, "itemids productids skus items products"),
    "text": ("text reviewtext reviewbody reviewcontent review", "body content comment comments feedback"),
    "rating": ("rating overall stars starrating reviewrating reviewscore", "score"),
    "time": (
        "timestamp unixreviewtime",
        "date datetime reviewdate reviewtime reviewedat",
        "orderdate purchasedate invoicedate createdat created",
        "time",
    ),
    "quantity": ("quantity qty lineitemquantity", "quantityordered orderquantity quantitypurchased units"),
    "event": ("event eventtype eventname", "action actiontype behavior behaviour behaviortype interactiontype"),
    "split": ("split",),
}
ITEM_NAMES: Names = {
    "item": (*_ITEM, "id"),
    "title": ("title producttitle itemtitle movietitle booktitle", "name productname itemname moviename"),
    "description": ("description productdescription itemdescription", "text body summary overview plot synopsis"),
    "features": ("features", "feature"),
    "categories": ("categories", "category", "genres", "genre", "class"),
    "brand": ("brand",),
}
_POSITION = re.compile(r"\(column \d+\)$")
_NESTED = re.compile(r"reviews[._]", re.IGNORECASE)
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
        self.is_of_items = usual is ITEM_NAMES
        self.has_positions = any(name.isdecimal() for name in self.named.values())
        self.found: dict[str, set[str]] = {}
        self.met: set[str] = set()
        self.offered: dict[str, None] = {}

    @classmethod
    def of_reviews(cls, settings: ReadSettings) -> Layout:
        named = {role: getattr(settings, f"{role}_column", None) for role in REVIEW_NAMES}
        if settings.min_rating is None and settings.low_ratings == "liked":
            named["rating"] = SKIP
        return cls(REVIEW_NAMES, ("user", "item"), named)

    @classmethod
    def of_items(cls, settings: ReadSettings) -> Layout:
        name = settings.item_column or ""
        return cls(ITEM_NAMES, ("item",), {"item": None if name.isdecimal() else name})

    def score(self, names: Sequence[str]) -> int:
        """How many roles these names could fill, which tells a header from a title."""
        return sum(bool(self._tiers(role, names)) for role in self.usual)

    def names_ids(self, names: Sequence[str]) -> bool:
        """Whether the ids' columns are among these names, none of which is then a number."""
        return all(any(not names[tier[0]].isdecimal() for tier in self._tiers(role, names)) for role in self.required)

    def find(self, names: Sequence[str], filled: Filled) -> dict[str, int]:
        """The position of each role that has a column."""
        self.offered |= dict.fromkeys(names)
        by_position = {
            role: int(name) - 1
            for role, name in self.named.items()
            if name.isdecimal() and name not in names and 0 < int(name) <= len(names)
        }
        free = ["" if place in by_position.values() else name for place, name in enumerate(names)]
        places = {}
        for role in self.usual:
            matches = [by_position[role]] if role in by_position else self._best(role, free, filled)
            if len(matches) > 1:
                rivals = " or ".join(repr(names[place]) for place in matches)
                raise self.refusal(f"The {role} column could be {rivals}", role, names)
            if matches:
                places[role] = matches[0]
                self.found.setdefault(role, set()).add(names[matches[0]])
            elif role in self.required:
                raise self.refusal(f"Found no {role} column{self._called(role)}", role, names)
        self.met |= set(by_position)
        return places | self._others(names, places) if self.is_of_items else places

    def _others(self, names: Sequence[str], places: dict[str, int]) -> dict[str, int]:
        used = {place for role, place in places.items() if role not in ("categories", "brand")}
        return {
            OTHER + name: place
            for place, name in enumerate(names)
            if place not in used and not _NO_ATTRIBUTE.search(plain(name))
        }

    def check_found(self, *roles: str) -> None:
        """After the last table: one of them had each of these roles, and each column that was named."""
        for role in (*self.named, *roles):
            found = {plain(name) for name in self.found.get(role, ())}
            if not found or (role in self.named.keys() - self.met and plain(self.named[role]) not in found):
                raise self.refusal(f"Found no {role} column{self._called(role)}", role, list(self.offered))

    def refusal(self, cause: str, role: str, names: Sequence[str]) -> InputError:
        if any(map(_POSITION.search, names)):
            example = ", such as --user-column 1 --item-column 2" if role in self.required else ""
            fix = "Add one" if self.is_of_items else f"Name it by position with {option(f'{role}_column')}{example}"
            return InputError(f"{cause}. The file has no header. {fix}.")
        listed = ", ".join(f"{name!r:.40}" for name in names[:40] if name) or "none"
        fix = f"Name it with {option(f'{role}_column')}"
        if self.is_of_items or role == "split":
            fix = f"Call exactly one {role!r}"
        elif role in self.required and not self.score(names):
            fix += ", or by position if these are no names, such as --user-column 1 --item-column 2"
        return InputError(f"{cause}. The columns are: {listed}. {fix}.")

    def _called(self, role: str) -> str:
        return f" called {self.named[role]!r}" if role in self.named else ""

    def _best(self, role: str, names: Sequence[str], filled: Filled) -> list[int]:
        """An empty column loses to a filled one, and so does one of dates that is far emptier."""
        tiers = self._tiers(role, names)
        if sum(map(len, tiers)) > 1:
            sizes = {place: filled(place) for tier in tiers for place in tier}
            fewest = max(sizes.values()) // 2 if role == "time" else 0
            for tier in tiers:
                if full := [place for place in tier if sizes[place] > fewest]:
                    return full
            return tiers[0][:1]
        return tiers[0] if tiers else []

    def _tiers(self, role: str, names: Sequence[str]) -> list[list[int]]:
        """The positions that match the role, tier by tier. A name given by option allows no other."""
        if (wanted := self.named.get(role)) in names:
            return [[place for place, name in enumerate(names) if name == wanted]]
        spelled = [plain(name) for name in names]
        if wanted and plain(wanted) and plain(wanted) in spelled:
            return [[place for place, name in enumerate(spelled) if name == plain(wanted)]]
        taken = {plain(name) for name in self.named.values()}
        spelled = ["" if name in taken else name for name in spelled]
        if not self.is_of_items and any(map(_NESTED.match, names)):
            # Reviews that were nested in their products: `id` is then the product's.
            spelled = [
                plain(_NESTED.sub("", name)) if _NESTED.match(name) and short else {"id": "item"}.get(short, short)
                for name, short in zip(names, spelled, strict=True)
            ]
        tiers = ([place for place, name in enumerate(spelled) if name in tier.split()] for tier in self.usual[role])
        return list(filter(None, tiers))


def option(setting: str) -> str:
    """How a message names a reading setting."""
    return f"--{setting.replace('_', '-')} (for a source, --set source.{setting}=...)"


def bare(name: str) -> str:
    """Without the type that RecBole adds to a name, or the position of a column that has no header."""
    return re.sub(r":(token|float)(_seq)?$", "", _POSITION.sub("", name).strip())


@lru_cache(4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", bare(name)).casefold())
