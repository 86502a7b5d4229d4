# What the commands of a fault test may say. Bash reads this by itself, through BASH_ENV.

# Leave a line in this node's ledger, which no run of sparkqual reads or removes.
note() { echo "$* @${EPOCHREALTIME:-$(date +%s)}" >> ~/ledger; }

# Succeeds the first time that this node is asked with these words.
first() { [ ! -e ~/"seen $*" ] && : > ~/"seen $*"; }

# Pull this node's plug, for so many seconds.
reboot_now() { note reboot; echo "${1:-0.2}" > "${SPARKQUAL_REBOOT:-/run/rig/reboot}"; sleep 600; }

reboot_once() { if first reboot "$1"; then reboot_now "${2:-0.2}"; fi; }

# Note the words, and wait until the test opens the gate of that name.
gate() { note "$1"; until [ -e ~/"open $1" ]; do sleep 0.05; done; }

# Take memory until something gives.
hog() { note hog; python3 -c 'import time
held = []
while True:
    held.append(bytearray(b"x") * (16 << 20))
    time.sleep(0.02)'; }
