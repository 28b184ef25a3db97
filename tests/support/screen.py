"""pyte's screen with scrollback. Its own HistoryScreen is slow and has a fixed length."""

import pyte


class Screen(pyte.Screen):
    def __init__(self, rows, cols, answer):
        self._scrollback = []
        self._drawing = False
        super().__init__(cols, rows)
        self.write_process_input = answer

    def row(self, y):
        line = self.buffer[y]
        return "".join(line[x].data for x in range(self.columns))

    def text(self):
        """Everything shown so far, with rows that the terminal itself wrapped joined again."""
        rows = self._scrollback + [self._ended(y) for y in range(self.lines)]
        return "".join(rows).rstrip("\n")

    def _ended(self, y):
        wrapped = getattr(self.buffer[y], "wrapped", False)
        return self.row(y) if wrapped else self.row(y).rstrip() + "\n"

    def draw(self, data):
        self._drawing = True
        super().draw(data)
        self._drawing = False

    def linefeed(self):
        self.buffer[self.cursor.y].wrapped = self._drawing
        super().linefeed()

    def index(self):
        top, bottom = self.margins or (0, self.lines - 1)
        if top == 0 and self.cursor.y == bottom:
            self._scrollback.append(self._ended(0))
        super().index()

    def erase_in_line(self, how=0, private=False):
        if how != 1:
            self.buffer[self.cursor.y].wrapped = False
        super().erase_in_line(how, private)

    def erase_in_display(self, how=0, *args, **kwargs):
        if how == 3:
            self._scrollback.clear()
            return
        below, above = range(self.cursor.y, self.lines), range(self.cursor.y)
        for y in {0: below, 1: above}.get(how, range(self.lines)):
            self.buffer[y].wrapped = False
        super().erase_in_display(how, *args, **kwargs)

    def select_graphic_rendition(self, *attrs, private=False):
        if not private:
            super().select_graphic_rendition(*attrs)

    def report_device_status(self, mode=0, private=False):
        super().report_device_status(mode)

    def set_size(self, rows, cols):
        """Keep the cursor's row in view, as terminals do; pyte would drop the top rows."""
        lost = max(0, self.cursor.y + 1 - rows)
        self._scrollback += [self._ended(y) for y in range(lost)]
        kept = [self.buffer[y + lost] for y in range(min(rows, self.lines))]
        self.buffer.clear()
        self.buffer.update(enumerate(kept))
        self.cursor.y -= lost
        self.lines = rows
        self.resize(rows, cols)
        self.ensure_hbounds()
