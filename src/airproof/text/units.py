"""The written and spoken names of currencies. A unit is the set of currency codes that its name can mean."""

from typing import TypeAlias

Unit: TypeAlias = frozenset[str]

PERCENT: Unit = frozenset(["%"])
RAND: Unit = frozenset(["ZAR"])

_DOLLARS = "USD CAD AUD NZD SGD HKD"
_PESOS = "MXN ARS COP CLP"


def _build_table(names_by_codes: dict[str, str]) -> dict[str, Unit]:
    return {name: frozenset(codes.split()) for codes, names in names_by_codes.items() for name in names.split()}


CURRENCY_SIGNS = _build_table(
    {
        f"{_DOLLARS} {_PESOS}": "$",
        "USD": "us$ usd",
        "CAD": "c$ ca$ cad",
        "AUD": "a$ au$ aud",
        "NZD": "nz$ nzd",
        "SGD": "s$ sgd",
        "HKD": "hk$ hkd",
        "BRL": "r$ brl",
        "GBP": "£ gbp",
        "EUR": "€ eur",
        "ZAR": "zar",
        "CHF": "chf",
        "JPY CNY": "¥",
        "INR": "₹ inr rs",
        "NGN": "₦ ngn",
        "TRY": "₺ tl",
        "AED": "aed",
    }
)
"""Written before or after the number. The R of the rand is also a letter, so the parser handles it separately."""

CURRENCY_NAMES = _build_table(
    {
        _DOLLARS: "dollar dollars dolares dollari",
        f"{_DOLLARS} ZAR": "buck bucks",
        f"{_PESOS} PHP": "peso pesos",
        "GBP": "pound pounds quid",
        "EUR": "euro euros",
        "ZAR": "rand rands",
        "BRL": "reais",
        "CHF": "franc francs franken",
        "JPY": "yen",
        "CNY": "yuan",
        "INR": "rupee rupees",
        "NGN": "naira",
        "TRY": "lira",
        "AED": "dirham dirhams",
        "SAR": "riyal riyals",
        "KES": "shilling shillings",
        "SEK NOK DKK": "krona krone kronor kroner",
    }
)

DOLLAR_QUALIFIERS = _build_table(
    {"USD": "us american", "CAD": "canadian", "AUD": "australian aussie", "SGD": "singapore"}
)
"""Words that narrow the `dollars` after them to one currency."""

MINOR_UNITS = _build_table({f"{_DOLLARS} EUR ZAR": "cent cents c ¢", "GBP": "p pence penny", "EUR CHF": "centimes"})
"""Hundredths of a currency."""
