"""Wall time and memory of certify on the NumPy backend."""

from measure import show, timed_command

for level, target in (("smoke", 10), ("standard", 60)):
    for workers in ("0", "2"):
        seconds, mebibytes = timed_command("certify", "--level", level, "-n", workers)
        show(f"{level}, -n {workers}", seconds, "s", at_most=target)
        show(f"{level}, -n {workers}: largest process", mebibytes, "MiB", at_most=1024)
