"""The months in English. Those of the `calendar` module follow the locale."""

MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
SHORT_MONTH_NAMES = tuple(name[:3] for name in MONTH_NAMES)
