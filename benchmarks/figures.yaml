# True replies, model-played: each was written from its results alone. See figures.py.
queries:
  countries: [hotel, {metrics: [revenue, bookings], breakdowns: [country], days: "2025"}]
  channels: [hotel, {metrics: [revenue], breakdowns: [channel], days: "2025", comparison: year}]
  months: [hotel, {metrics: [revenue], days: "2025", period: monthly}]
  cancellations: [hotel, {metrics: [cancellation_rate, bookings], breakdowns: [channel]}]
  tiers: [hotel, {metrics: [revenue, room_nights, average_daily_rate], breakdowns: [tier], days: "2025"}]
  summer: [hotel, {metrics: [revenue, cancellation_rate], days: Q3 2025, comparison: year}]
  guests: [hotel, {metrics: [revenue], breakdowns: [guest], ranking: {count: 3}}]
  regions: [hotel, {metrics: [bookings], breakdowns: [region], period: yearly}]
  weekdays: [hotel, {metrics: [bookings], breakdowns: [day_of_week]}]
  clubs: [gyms, {metrics: [revenue, active_members], breakdowns: [club]}]
  years: [gyms, {metrics: [revenue, visits, new_members], period: yearly}]
  activities: [gyms, {metrics: [visits, average_visit_length], breakdowns: [activity]}]
  refunds: [gyms, {metrics: [refund_rate, refunds, payments], breakdowns: [payment_method]}]
  plans: [gyms, {metrics: [revenue], breakdowns: [plan], share: true}]
  quarters: [gyms, {metrics: [visits], period: quarterly}]
  members: [gyms, {metrics: [revenue], breakdowns: [member], ranking: {count: 4}}]

replies:
- - countries
  - The **UK** was your largest market in 2025, with €239,369.81 from 443 bookings, about 24% of the €992,506.71 total. Germany (€168,797.36) and France (€168,566.14) are practically tied for second, just €231 apart.
- - countries
  - |
    Revenue by country in 2025:

    | Country | Revenue | Bookings | Share of revenue |
    |---|---:|---:|---:|
    | UK | €239,370 | 443 | 24.1% |
    | Germany | €168,797 | 316 | 17.0% |
    | France | €168,566 | 270 | 17.0% |
    | Spain | €151,101 | 243 | 15.2% |
    | Other 4 countries | €264,672 | 456 | 26.7% |
    | **Total** | **€992,507** | **1,728** | **100%** |
- - countries
  - American guests spend the most per booking, at about €634, followed by France (€624) and Spain (€622). Japan is lowest at €434. The average across all 8 countries is €574.
- - countries
  - Großbritannien war 2025 mit 239.369,81 € der stärkste Markt. Deutschland folgt mit 168.797,36 € aus 316 Buchungen, knapp vor Frankreich (168.566,14 €). Insgesamt lag der Umsatz bei rund 993.000 €.
- - countries
  - En 2025, le Royaume-Uni arrive en tête avec 239 370 €, soit 24,1 % du chiffre d'affaires. L'Espagne et le Portugal totalisent 228 857 € pour 381 réservations, sur un total de 1 728.
- - channels
  - |
    Revenue grew **21.3%** in 2025, from €818,159 to €992,507.

    - **Agency** drove most of it: up €129,094 (+39.7%) to €453,866.
    - **Website** added €45,558 (+16.4%).
    - **Corporate** rose 19.3% to €139,531.
    - **Phone** was the only channel to shrink, falling 23.4% from €98,108 to €75,182.
- - channels
  - |
    | Channel | 2024 | 2025 | Change |
    |---|---|---|---|
    | Agency | €324,773 | €453,866 | +39.7% |
    | Website | €278,368 | €323,927 | +16.4% |
    | Corporate | €116,910 | €139,531 | +19.3% |
    | Phone | €98,108 | €75,182 | −23.4% |

    Three of the four channels grew.
- - channels
  - Agency bookings account for about 74% of the €174K increase. Their share of revenue went from 39.7% in 2024 to 45.7% in 2025.
- - channels
  - Los ingresos de 2025 fueron de 992.506,71 €, un 21,3 % más que en 2024 (818.159,09 €). El canal Phone cayó un 23,4 %, hasta 75.182,08 €.
- - months
  - Revenue peaked in **August** at €175,005.50, more than five times February's low of €31,179.48. July and August together brought in €324,161, roughly a third of the year's €992,507.
- - months
  - The business is strongly seasonal. It climbs from about €32K in January to €175K in August, then drops 40% in September and ends the year at €47.7K. The monthly average is €82,709.
- - months
  - 2025年8月的收入最高，为175,005.50欧元，比7月增长17.3%。2月最低，仅31,179.48欧元。全年合计约99.3万欧元。
- - months
  - Q2 came to €270,766 (April €72,136, May €89,102, June €109,527), a little more than double Q1's €130,287.
- - months
  - 2025年の売上は合計992,507ユーロでした。最高は8月の175,006ユーロで、9月は105,545ユーロに減少しました。
- - cancellations
  - "**Agency** bookings are cancelled most often, at 18.8%, against 12.9% overall. That is more than four times the Corporate rate of 4.3%. Phone (9.7%) and Website (8.6%) sit in between."
- - cancellations
  - Agency's cancellation rate is 18.77%, which is 10.2 percentage points higher than the website's 8.58%. It matters because Agency is also the biggest channel, with 1,534 of 3,334 bookings (46%).
- - cancellations
  - Die Stornoquote liegt insgesamt bei 12,9 %. Am höchsten ist sie bei Agenturen (18,8 %), am niedrigsten bei Corporate mit 4,3 %.
- - tiers
  - Luxury hotels earned €595,409 in 2025, 60% of revenue, on only 35% of room nights. Their average daily rate of €317.21 is 3.7x that of Budget (€85.01), with Midscale in the middle at €144.62.
- - tiers
  - |
    ### 2025 by tier

    1. **Luxury**: €595.4K revenue, 1,877 nights, ADR €317
    2. **Midscale**: €258.9K revenue, 1,790 nights, ADR €145
    3. **Budget**: €138.2K revenue, 1,626 nights, ADR €85

    Overall you sold 5,293 room nights at an average of €187.51.
- - summer
  - Yes, it was a good summer. Q3 2025 revenue was €429,705.90, up 34.9% on the same quarter last year (€318,521.13). The cancellation rate also improved, from 12.7% to 10.6%, a drop of 2.1 points.
- - summer
  - Au troisième trimestre 2025, le chiffre d'affaires atteint 429 705,90 €, contre 318 521,13 € un an plus tôt, soit une hausse de 34,9 %.
- - summer
  - |
    | | Q3 2024 | Q3 2025 | Change |
    |---|---|---|---|
    | Revenue | €318,521 | €429,706 | +€111,185 (+34.9%) |
    | Cancellation rate | 12.72% | 10.64% | -2.08 pp |
- - guests
  - Your top 3 guests are g115 (€8,673.30), g344 (€7,629.06) and g399 (€7,342.35). Between them they have spent €23,644.71, and g115 is about €1,044 ahead of the runner-up.
- - regions
  - Bookings rose 7.6%, from 1,606 in 2024 to 1,728 in 2025. Europe added 112 to reach 1,410, and Asia grew fastest, up 33% from a small base (48 to 64). The Americas slipped from 260 to 254.
- - regions
  - Em 2025 houve 1.728 reservas, contra 1.606 em 2024. A Europa concentra 81,6% do total, com 1.410 reservas.
- - weekdays
  - "There is hardly any weekly pattern: every day has between 467 and 490 bookings. Monday is the busiest (490) and Thursday the quietest (467), a gap of only 23. Saturday and Sunday together account for 951, or 28.5%."
- - clubs
  - "**Riverside** is the top club with £54,704.64, 19.4% of the £282,323.16 total. Ironworks is next at £48,909.16. Lace Market brings in the least, £16,333.84, less than a third of Riverside's revenue."
- - clubs
  - |
    Revenue per active member varies a lot by club:

    | # | Club | Revenue | Active members | Per member |
    |--|--|--|--|--|
    | 1 | Riverside | £54,705 | 324 | £168.84 |
    | 2 | Ironworks | £48,909 | 319 | £153.32 |
    | 3 | Camden Lock | £42,707 | 303 | £140.95 |

    The bottom two, Seafront and Lace Market, earn £73.99 and £70.40 per member respectively.
- - clubs
  - The top three clubs generate £146,320, just over half of all revenue (51.8%). The remaining five share £136,003.
- - years
  - Revenue has grown every year, from £70,661 in 2023 to £96,991 in 2024 (+37%) and £114,672 in 2025 (+18%). Visits are up 64% since 2023, to 4,981. Sign-ups are the weak spot, with 68 new members in 2025 compared with 90 in 2021.
- - years
  - In 2025 you took £114,671.53 from 4,981 visits, or £23.02 per visit. That's slightly down from £24.40 in 2024.
- - years
  - Nel 2025 i ricavi sono stati di 114.671,53 £, in aumento del 18,2% rispetto al 2024.
- - activities
  - Weights is the most popular activity, with 4,017 of 12,000 visits (33.5%), ahead of Cardio at 3,084 and Swimming at 1,990. Visit length barely differs, ranging from 64.2 to 65.5 minutes.
- - activities
  - Yoga had 1,488 visits, 543 more than Spin and about three times as many as Boxing (476). A yoga visit lasts 64 minutes on average.
- - refunds
  - The overall refund rate is **5.5%** (329 refunds out of 6,000 payments). Card payments are refunded most often, at 6.0%, and vouchers least, at 3.0%, though that rests on just 9 refunds. Cash and Direct Debit are both at 5.3%.
- - plans
  - |
    Basic brings in almost half of your revenue:

    - Basic: £137,532.97 (48.7%)
    - Standard: £71,269.88 (25.2%)
    - Premium: £58,774.42 (20.8%)
    - Student: £14,745.89 (5.2%)

    Standard and Premium combined (£130,044.30) still fall £7,488.67 short of Basic.
- - quarters
  - Visits have risen in each of the last 11 quarters, from 681 in Q1 2023 to 1,296 in Q4 2025, an increase of 90%. Growth has slowed lately, as Q4 was only 1.2% above Q3's 1,281.
- - quarters
  - There were 4,981 visits in 2025, 1,006 more than in 2024. The first half had 2,404 and the second half 2,577.
- - members
  - Ben Baker has paid the most, £5,229.67, followed by Olivia Murphy (£4,673.24), Kasia Walsh (£4,518.92) and Hugo Doyle (£4,236.33). These four make up 6.6% of all revenue. Ben alone is 12% above Olivia.
- - clubs plans
  - |
    Total revenue is **£282.3K**. Two things stand out:

    - **Clubs:** Riverside (£54.7K) and Ironworks (£48.9K) together make 37% of it.
    - **Plans:** Basic accounts for 49%, while Student contributes only £14.7K.

    Would you like to see the last 12 months, or the top 10 members?
- - countries
  - Germany and France are neck and neck on revenue, but Germany needed 46 more bookings to get there (316 vs 270). Outside Europe, the USA brought in €114,760, Brazil €44,393 and Japan €27,764.
- - countries
  - No, Spain is fourth. It generated €151,101.04 in 2025, which is €88,268.77 less than the UK and roughly 15% of the total.
- - countries
  - "Los cinco principales mercados en 2025 fueron: Reino Unido (239.370 €), Alemania (168.797 €), Francia (168.566 €), España (151.101 €) y Estados Unidos (114.760 €)."
- - channels
  - Phone is the one to watch. It lost €22,926 year on year, a 23% decline, and now makes up only 7.6% of revenue, down from 12.0%.
- - channels
  - Der Umsatz stieg 2025 um 21,3 % auf 992.507 €. Den größten Zuwachs brachte Agency (+129.094 €), während Phone um 22.926 € zurückging.
- - months
  - |
    **2025 revenue: €992,507**

    | Quarter | Revenue | Share |
    |---|--:|--:|
    | Q1 | €130,287 | 13% |
    | Q2 | €270,766 | 27% |
    | Q3 | €429,706 | 43% |
    | Q4 | €161,748 | 16% |
- - months
  - December 2025 came in at €47,704.92, 4.5% up on November but 73% below the August peak. Four months topped €100K.
- - months
  - Le meilleur mois a été août (175 006 €), devant juillet (149 155 €). Février est le plus faible, à 31 179 €.
- - cancellations
  - About 1 in 8 bookings is cancelled (12.87%). Corporate guests are the most reliable, cancelling just 4.35% of their 391 bookings.
- - tiers
  - The three tiers sell a similar number of nights (1,626–1,877), so the revenue gap is all price. A Luxury night goes for €317 on average, versus €145 for Midscale and €85 for Budget.
- - summer
  - From July to September 2025 you earned €429,706. That's €111,185 more than a year earlier, when revenue was €318,521.
- - regions
  - |
    | Region | 2024 | 2025 | Δ |
    |:--|--:|--:|--:|
    | Europe | 1,298 | 1,410 | +112 |
    | Americas | 260 | 254 | -6 |
    | Asia | 48 | 64 | +16 |
    | All regions | 1,606 | 1,728 | +122 |
- - clubs
  - Across your 8 clubs, revenue averages £35,290 per club. Riverside makes 3.3 times as much as Lace Market with only 40% more active members (324 against 232).
- - years
  - New members have fallen from 90 a year in 2021 and 2022 to 68 in 2025, although that is 2 more than in 2024. Revenue still rose by £17,681 last year.
- - activities
  - |
    The 6 activities by visits:

    1. Weights – 4,017
    2. Cardio – 3,084
    3. Swimming – 1,990

    Weights and Cardio alone cover 59% of visits. Swimmers stay longest, at 65.5 minutes.
- - refunds
  - Direct Debit has the most refunds (153), but only because it has the most payments (2,867). Its rate, 5.34%, is slightly below the 5.48% average.
- - plans
  - Premium accounts for about a fifth of revenue (£58,774, or 20.8%). Excluding Student, the total is £267,577.
- - quarters
  - Visits in 2025 were 1,142, 1,262, 1,281 and 1,296 by quarter. The biggest jump came in Q2 2025, up 120 on the previous quarter.
- - members
  - Kasia Walsh ranks 3rd, having paid £4,518.92 between January 2023 and December 2025. She is £710.75 behind Ben Baker.
- - guests
  - "Лучший гость — g115: 8 673,30 €. За ним следуют g344 (7 629,06 €) и g399 (7 342,35 €)."
- - countries
  - You had **1,728 bookings** in 2025. A quarter of them (443) came from the UK, with Germany (316) and France (270) next.
- - countries
  - Japan is your smallest market, at €27,763.69 from 64 bookings. That's under 3% of 2025 revenue.
- - countries
  - France brought in **€168,566.14** in 2025 and Spain **€151,101.04**, so France is ahead by €17,465.10 (about 12%).
- - countries
  - "Die drei umsatzstärksten Länder 2025 sind **UK** (239.369,81 €), **Deutschland** (168.797,36 €) und **Frankreich** (168.566,14 €). Zusammen stehen sie für rund 58 % des Umsatzes."
- - channels
  - Revenue didn't fall in 2025. It rose by €174,347.62 (21.3%) to **€992,506.71**. The only decline was in Phone, down €22,926.
- - channels
  - "**Agency** grew the most, both in euros (+€129,093.69) and in percentage terms (+39.7%). Corporate (+19.3%) and Website (+16.4%) grew more slowly than the business as a whole (+21.3%)."
- - months
  - Summer carries the year. June through September brought in €539,233, or 54% of the annual total, while January and February were each only around €31–32K.
- - months
  - Revenue in March 2025 was **€66,827.77**, more than double February's €31,179.48.
- - months
  - En agosto de 2025 se facturaron **175.005,50 €**, el mejor mes del año. En septiembre bajó a 105.545,07 €, un 39,7 % menos.
- - cancellations
  - |
    Overall, **12.9%** of bookings are cancelled. By channel:

    - Agency: 18.8% of 1,534 bookings
    - Phone: 9.7% of 279
    - Website: 8.6% of 1,130
    - Corporate: 4.3% of 391
- - tiers
  - The average nightly rate in 2025 was **€187.51**. It ranges from €85.01 at Budget hotels to €317.21 at Luxury ones.
- - summer
  - 2025年第三季度收入为429,705.90欧元，同比增长34.9%；取消率为10.64%，下降了2.08个百分点。
- - regions
  - Europe dominates, with 2,708 of the 3,334 bookings over the two years (81%). The Americas had 514 and Asia 112.
- - weekdays
  - Le lundi est le jour le plus chargé (490 réservations), suivi du vendredi (486). L'écart avec le jeudi (467) reste faible.
- - clubs
  - Camden Lock has taken £42,706.61 from 303 active members, which works out at about £141 each. That puts it third of the eight clubs, behind Riverside and Ironworks.
- - years
  - |
    Things are going well:

    - **Revenue** reached £114,672 in 2025, up 18.2% from £96,991.
    - **Visits** grew even faster, by 25.3%, to 4,981.
    - **New members** were flat (68 vs. 66 in 2024).
- - activities
  - The average visit lasts **64.8 minutes**, based on 12,000 visits. Swimming sessions are the longest (65.5 min) and Cardio the shortest (64.2 min).
- - refunds
  - 329 of 6,000 payments were refunded, a rate of **5.48%**. The other 5,671 went through. Card is slightly worse than average at 6.03%.
- - quarters
  - Q4 2025 was your busiest quarter yet, with 1,296 visits. That is 251 more than Q4 2024 (1,045), or +24%.
- - members
  - |
    | Rank | Member | Total paid |
    |---|---|---|
    | 1 | Ben Baker | £5,229.67 |
    | 2 | Olivia Murphy | £4,673.24 |
    | 3 | Kasia Walsh | £4,518.92 |

    Only Ben has paid more than £5,000. Together the three have paid £14,421.83.
- - countries
  - |
    The UK leads on both measures in 2025:

    - **UK** – €239,370 (443 bookings)
    - **Germany** – €168,797 (316 bookings)
    - **France** – €168,566 (270 bookings)

    These three make up 58% of revenue. The other five countries contribute €415,773 between them.
- - countries
  - Guests from Portugal made 138 bookings in 2025 and spent €77,755.98, or roughly €563 a booking. That's a little under the overall €574.
- - countries
  - 2025年英国的收入最高，达239,369.81欧元（443笔预订），占总收入的24.1%。德国以168,797.36欧元位居第二。
- - channels
  - Website revenue was **€323,926.94** in 2025, compared with €278,368.49 in 2024. That's an increase of €45,558.45, or 16.4%.
- - channels
  - Le chiffre d'affaires a progressé de **21,3 %** en 2025, passant de 818 159 € à 992 507 €. Seul le canal Phone recule (−23,4 %).
- - channels
  - Of the €174,348 gained in 2025, €129,094 came from Agency, €45,558 from Website and €22,621 from Corporate, partly offset by a €22,926 fall in Phone.
- - months
  - Your best month was **August 2025** (€175,005.50) and your worst was **February** (€31,179.48). The second half of the year (€591,454) was 47% bigger than the first (€401,053).
- - months
  - Revenue fell for three months in a row after August, to €105,545 in September, €68,371 in October and €45,672 in November, before edging up to €47,705 in December.
- - cancellations
  - Nearly one in five Agency bookings is cancelled (18.8%), compared with 8.6% on the website and only 4.3% for corporate bookings.
- - tiers
  - Luxury is only slightly ahead on volume (1,877 room nights vs 1,790 for Midscale), yet it earns 2.3× the revenue, €595,409 against €258,870.
- - summer
  - Im dritten Quartal 2025 lag der Umsatz bei **429.705,90 €** und damit 34,9 % über dem Vorjahresquartal (318.521,13 €). Die Stornoquote sank von 12,7 % auf 10,6 %.
- - guests
  - Guest **g115** has spent the most, €8,673.30 in total. The next two, g344 and g399, are at €7,629.06 and €7,342.35.
- - regions
  - Asia is still tiny, at 64 bookings in 2025 (3.7% of the 1,728 total), but that's 16 more than the year before.
- - weekdays
  - Weekends aren't busier. Saturday has 475 bookings and Sunday 476, almost exactly the daily average of 476.
- - clubs
  - You have **367** active members in total. Riverside sees the most (324) and Lace Market the fewest (232). The club figures add up to more than 367 because members use several clubs.
- - years
  - Los ingresos crecieron de 70.661 £ en 2023 a 114.672 £ en 2025, un aumento del 62 %. Las visitas pasaron de 3.044 a 4.981.
- - activities
  - Boxing is the least popular activity, with just 476 visits (4% of the total). Weights gets more than eight times that.
- - refunds
  - |
    | Method | Payments | Refunds | Refund rate |
    |---|--:|--:|--:|
    | Card | 2,257 | 136 | 6.0% |
    | Cash | 580 | 31 | 5.3% |
    | Voucher | 296 | 9 | 3.0% |

    Card's rate is about double that of vouchers.
- - plans
  - The Basic plan earns **£137,532.97**, 48.7% of the £282,323.16 total and nearly twice as much as Standard (£71,269.88).
- - quarters
  - Quarterly visits passed 1,000 for the first time in Q3 2024 (1,039) and now stand at 1,296. Over the 12 quarters there were 12,000 visits, an average of 1,000 per quarter.
- - countries
  - Spanish guests generated **€151,101.04** in 2025 across 243 bookings. That makes Spain your fourth-largest market, with 15.2% of revenue.
- - countries
  - Your five European markets (UK, Germany, France, Spain and Portugal) brought in €805,590 in 2025, or 81% of the total. The rest came to €186,916.
- - countries
  - O Reino Unido liderou em 2025, com **239.369,81 €**, seguido da Alemanha (168.797,36 €) e da França (168.566,14 €). O Brasil gerou 44.392,73 €.
- - channels
  - 2025 revenue was **€992,506.71**, up €174,347.62 (21.3%) on 2024's €818,159.09. Agency contributed €129,093.69 of that growth.
- - channels
  - "Direct sales (Website plus Phone) came to €399,109 in 2025, against €376,477 in 2024: growth of 6%, well behind Agency's 39.7%."
- - months
  - Last month (December 2025) revenue was **€47,704.92**, up €2,032.87 from November's €45,672.05.
- - months
  - |
    Monthly revenue in 2025 ranged from €31,179 (February) to €175,006 (August). The top three months were:

    1. August: €175,006
    2. July: €149,155
    3. June: €109,527
- - months
  - Der stärkste Monat war der **August** mit 175.005,50 €. Im Schnitt wurden 82.709 € pro Monat umgesetzt.
- - cancellations
  - Your cancellation rate is **12.87%** across 3,334 bookings. It's highest for Agency (18.77%) and lowest for Corporate (4.35%), a spread of about 14 points.
- - tiers
  - Budget hotels sold 1,626 room nights in 2025 at €85.01 a night, for €138,228.06 in revenue. That is 31% of nights but just 14% of revenue.
- - summer
  - Cancellations are down. The rate was 10.64% in Q3 2025, compared with 12.72% in Q3 2024, while revenue climbed 35% to about €430K.
- - guests
  - Vos trois meilleurs clients sont **g115** (8 673,30 €), **g344** (7 629,06 €) et **g399** (7 342,35 €).
- - regions
  - In 2025, Europe had 1,410 bookings (up 8.6%), the Americas 254 (down 2.3%) and Asia 64 (up 33.3%).
- - weekdays
  - "**Monday** has the most check-ins, with 490 bookings (14.7%), just 4 more than Friday."
- - clubs
  - Two clubs are under £20,000 in revenue, Seafront (£19,903.28) and Lace Market (£16,333.84). Together they are 12.8% of the total.
- - years
  - You signed up 68 new members in 2025, about the same as in 2024 (66) and well below the 86–90 a year of 2021–2023.
- - activities
  - Swimming accounts for 1,990 visits, roughly one in six, and the average swim lasts 65.5 minutes.
- - refunds
  - Hubo **329 reembolsos** de un total de 6.000 pagos, es decir, un 5,5 %. La tasa más alta es la de Card (6,0 %).
- - plans
  - Basic is the biggest plan by revenue (£137.5K), ahead of Standard (£71.3K) and Premium (£58.8K). Student adds the remaining £14.7K, or 5%.
- - quarters
  - Visits have nearly doubled in three years, from 681 in Q1 2023 to 1,296 in Q4 2025. There were 3,044 in 2023, 3,975 in 2024 and 4,981 in 2025.
