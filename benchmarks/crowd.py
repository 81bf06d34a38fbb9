"""How the time of the `group` method grows with the edges of made-up crowds.

python benchmarks/crowd.py
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kinpose.group.method import gather, infer

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from dolls import CALIBRATION, GROUP_MODEL, Group, doll

pool, first = ThreadPoolExecutor(1), None
for count in (10, 25, 50, 100):
    columns = count // 5
    dolls = [doll(25 + 19 * (n % columns), 130 - 30 * (n // columns), 80) for n in range(count)]
    evidence = Group(dolls, (40 + 19 * columns, 220)).evidence()
    infer(evidence, CALIBRATION, GROUP_MODEL, pool)  # Compiles.
    began = time.process_time()
    infer(evidence, CALIBRATION, GROUP_MODEL, pool)
    spent, edges = time.process_time() - began, len(gather(evidence, CALIBRATION, GROUP_MODEL, pool).edges)
    first = first or (spent, edges)
    print(
        f"{count} people, {edges} edges: {edges / first[1]:.1f} times as many, in {spent / first[0]:.1f} times the time"
    )
