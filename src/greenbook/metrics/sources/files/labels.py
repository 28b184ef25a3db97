"""The words by which a sheet marks its totals, and the columns whose numbers are no amounts."""

import re

_SUM = (
    r"totals?|totale[ns]?|totali|totaal|totalt|totaux|totais|sum|summe|summa|suma|somme|somma|soma"
    r"|razem|ogółem|gesamt|insgesamt|ergebnis|celkem|spolu|ukupno|összesen|yhteensä|toplam|jumlah"
    r"|i alt|итого|всего|разом|σύνολο|المجموع|合计|合計|总计|總計|計|합계"
)
SUBTOTAL = (
    rf"(grand|sub|sous|sotto|ara|genel)[ -]?({_SUM})|({_SUM}) (général|general|geral|generale)"
    r"|gesamtsumme|gesamtergebnis|zwischensumme|teilergebnis|eindtotaal|delsumma|小计|小計|総計|소계"
)
BARE_TOTAL = rf"({_SUM}):?"
AVERAGE = r"average|mean|avg|durchschnitt|mittelwert|moyenne|promedio"
TOTAL = rf"(?i)({_SUM}|{SUBTOTAL}|average)([ :(,].*)?|.*[ (]({_SUM}|{SUBTOTAL})[:)]?"
WORLD = r"(the )?world(wide| \(.*\))?|global|welt|monde|mundo|mondo|wereld|мир|世界"
EVERYTHING = r"\(?(all|alle|tous|toutes|todos|todas|tutti|overall|ensemble|both)( \S+){0,2}"

YEAR = re.compile(r"(19|20)\d\d")
KEY_NAME = re.compile(
    r"(?i:(?<![a-z])(id|no|nr|code|zip|year|quarter|month|week|period|jahr|année|año)\.?)$"
    r"|[a-z]I[dD]$|#"
)
