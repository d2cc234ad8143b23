#!/bin/sh
# A browser for `profconcat view`, whose user looks at the page and then presses Ctrl-C.
grep -q ^profconcat /proc/$PPID/comm || exit
if curl --silent --fail --location --noproxy '*' --cookie '' "$1" | grep '<script'; then
  kill -INT $PPID
else
  kill -KILL $PPID
fi
