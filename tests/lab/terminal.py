"""The `terminal` fixture."""

import codecs
import fcntl
import os
import select
import signal
import termios

from .client import wait_for


class Terminal:
    """A pseudo-terminal, and the keywords that make it a command's controlling one."""

    def __init__(self, lab):
        self.master, self.slave = os.openpty()
        lab.undo.callback(os.close, self.slave)
        self.master = lab.undo.enter_context(open(self.master, "r+b", buffering=0))
        self.text, self.seen = "", 0
        self.decoder = codecs.getincrementaldecoder("utf-8")()  # a read may end within a character
        self.attached = dict(stdin=self.slave, stdout=self.slave, stderr=self.slave,
                             preexec_fn=self.attach)

    @staticmethod
    def attach():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP:
            signal.signal(number, signal.SIG_DFL)

    def type(self, keys):
        self.master.write(keys.encode())
        return self

    def unseen(self):
        """What has been shown since the text that was last expected."""
        while select.select([self.master], [], [], 0)[0]:
            self.text += self.decoder.decode(self.master.read(4096))
        return self.text[self.seen:]

    def expect(self, text):
        try:
            wait_for(lambda: text in self.unseen(), repr(text))
        finally:
            print(self.text[self.seen:])
        self.seen = self.text.index(text, self.seen) + len(text)
        return self
