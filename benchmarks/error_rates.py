"""How often `kind: bench` comes to each outcome on simulated timings: 8 rounds, and a tolerance of 3%.

python -m benchmarks.error_rates
"""

from tests.engine.noise import Noise

TRIALS = 2000
NOISES = {
    "1% drift": Noise(),
    "2% drift": Noise(drift=0.02),
    "two modes, by round": Noise(flips=0.3),
    "two modes, by launch": Noise(flips=0),
}

if __name__ == "__main__":
    print("| Noise | True change | `launches` | passed | failed | incomplete | called faster |")
    print("|---|---|---|---|---|---|---|")
    for name, noise in NOISES.items():
        for speed in (1, 0.9):
            for launches in (1, 3):
                shares = noise.shares(speed, launches, TRIALS)
                cells = " | ".join(f"{shares[key]:.1%}" for key in ("passed", "failed", "incomplete", "faster"))
                print(f"| {name} | {speed - 1:.0%} | {launches} | {cells} |")
