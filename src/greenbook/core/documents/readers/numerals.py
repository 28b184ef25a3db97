"""The numbers of lists and notes, in the forms that Word and CSS name."""

_ROMAN = (
    "M MM MMM",
    "C CC CCC CD D DC DCC DCCC CM",
    "X XX XXX XL L LX LXX LXXX XC",
    "I II III IV V VI VII VIII IX",
)
_ALPHABETS = {
    "lowerLetter": "abcdefghijklmnopqrstuvwxyz",
    "upperLetter": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
    "chicago": "*†‡§",
}
_COUNTED_IN_HAN = ("chineseCounting", "japaneseCounting", "taiwaneseCounting")


def numeral(number: int, form: str) -> str:
    """A form that is not known, such as words, gives the same number in digits."""
    if form == "none":
        return ""
    if not 0 < number < 4000:
        return str(number)
    if letters := _ALPHABETS.get(form):
        rounds, place = divmod(number - 1, len(letters))
        return letters[place] * (rounds + 1)
    if form.endswith("-alpha") and number <= 26 * 27:  # after aa, a browser has ab and Word has bb
        first, last = divmod(number - 1, 26)
        text = chr(64 + first) * bool(first) + chr(65 + last)
        return text if form == "upper-alpha" else text.lower()
    if form.endswith("Roman"):
        places = zip(_ROMAN, map(int, f"{number:04}"), strict=True)
        text = "".join(["", *signs.split()][digit] for signs, digit in places)
        return text if form == "upperRoman" else text.lower()
    if form.startswith(_COUNTED_IN_HAN) and number < 100:
        tens, ones = (" 一二三四五六七八九"[digit].strip() for digit in divmod(number, 10))
        return (tens and f"{tens.strip('一')}十") + ones
    if form.startswith("decimalEnclosedCircle") and number <= 20:
        return chr(ord("①") + number - 1)
    return f"{number:02}" if form == "decimalZero" else str(number)
