"""One line that says what a statement reads, keeps and groups, written from its tree."""

from collections.abc import Iterable

from sqlglot import exp

from greenbook.core.text.printable import one_line

MAX_LENGTH = 500
_SHORTEST_PART = 40


def describe(tree: exp.Query, tables: Iterable[str]) -> str:
    parts = [", ".join(tables) or "no table", *dict.fromkeys(_clauses(tree))]
    if repeated := [c for c in tree.find_all(exp.Anonymous) if c.name.lower() == "repeated"]:
        parts.insert(
            1, f"counting repeated rows of {_texts(e for c in repeated for e in c.expressions)}"
        )
    return fitted(parts)


def fitted(parts: list[str]) -> str:
    """The longest parts are shortened first, so that a long list of values hides no limit."""
    for width in range(MAX_LENGTH, _SHORTEST_PART - 1, -20):
        if len(line := "; ".join(one_line(part, width) for part in parts)) <= MAX_LENGTH:
            return line
    last = one_line(parts[-1], _SHORTEST_PART)
    return f"{one_line(line, MAX_LENGTH - len(last) - 2)}; {last}"


def _clauses(query: exp.Expr) -> list[str]:
    """A subquery in a condition is shown there. Others come before the query that reads them."""
    if isinstance(query, exp.Subquery):
        return [*_clauses(query.this), *_limit(query)]
    found = [
        f"{cte.alias} ({'; '.join(inner)})"
        for cte in getattr(query, "ctes", ())
        if (inner := _clauses(cte.this))
    ]
    if isinstance(query, exp.SetOperation):
        sides = [
            f"({'; '.join([_texts(side.find_all(exp.Table)) or 'values', *_clauses(side)])})"
            for side in (query.left, query.right)
        ]
        return [
            *found,
            f" {query.key}{'' if query.args.get('distinct') else ' all'} ".join(sides),
            *_limit(query),
        ]
    if not isinstance(query, exp.Select):
        return found
    conditions = (exp.With, exp.Where, exp.Having, exp.Qualify, exp.Select, exp.SetOperation)
    for node in query.dfs(prune=lambda n: n is not query and isinstance(n, conditions)):
        if node is not query and isinstance(node, exp.Select | exp.SetOperation):
            found += [f"subquery ({'; '.join(inner)})"] if (inner := _clauses(node)) else []
        elif isinstance(node, exp.Join):
            found += _join(node)
        elif isinstance(node, exp.Where) and node.parent is not query:
            found.append(f"a figure only where {_texts([node.this])}")
    if where := query.args.get("where"):
        found.append(f"where {_texts([where.this])}")
    if (group := query.args.get("group")) and (keys := _group_keys(group, query)):
        found.append(f"by {keys}")
    found += [
        f"{key} {_texts([query.args[key].this])}"
        for key in ("having", "qualify")
        if query.args.get(key)
    ]
    if distinct := query.args.get("distinct"):
        on = distinct.args.get("on")
        found.append(f"one row for each {_texts(on.expressions)}" if on else "distinct rows")
    return [*found, *_limit(query)]


def _join(join: exp.Join) -> list[str]:
    kind = " ".join(filter(None, (join.method, join.side, join.kind, "join"))).lower()
    kind = kind.replace("inner ", "").replace("outer ", "")
    name = join.this.name if isinstance(join.this, exp.Table) else join.this.alias or "subquery"
    tests = [join.args["on"]] if join.args.get("on") else join.args.get("using")
    return [f"{kind} {name} on {_texts(tests)}" if tests else f"{kind} {name}"]


def _group_keys(group: exp.Group, select: exp.Select) -> str:
    if not group.args.get("all"):
        return _texts(_by_position(each, select) for each in group.iter_expressions())
    return _texts(
        each.unalias() for each in select.selects if not each.find(exp.AggFunc, exp.Window)
    )


def _limit(query: exp.Query) -> list[str]:
    limit, offset, order = (query.args.get(key) for key in ("limit", "offset", "order"))
    if not (limit or offset):
        return []
    text = "rows"
    if limit:
        options = limit.args.get("limit_options")
        count = limit.args.get("count") or limit.expression or exp.Literal.number(1)
        text = f"first {_texts([count])}"
        text += "%" if options and options.args.get("percent") else ""
    text += f" after {_texts([offset.expression])}" if offset else ""
    keys = [
        _texts([_by_position(each.this, query)]) + " descending" * bool(each.args.get("desc"))
        for each in (order.expressions if order else ())
    ]
    return [f"{text} by {', '.join(keys)}" if keys else text]


def _by_position(key: exp.Expr, query: exp.Query) -> exp.Expr:
    if key.is_int and 0 < int(key.name) <= len(query.selects) and not query.is_star:
        return query.selects[int(key.name) - 1].unalias()
    return key


def _texts(nodes: Iterable[exp.Expr]) -> str:
    return ", ".join(dict.fromkeys(node.sql("duckdb") for node in nodes))
