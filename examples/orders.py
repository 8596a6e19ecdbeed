"""The steps of orders-load.toml. Files are kept in ./orders, beside this one."""

import csv
import json
import math
import os
import random
import sqlite3
import sys
import time
from pathlib import Path

FOLDER = Path("orders")
NOTES = ["", "", "Gift wrap", "Leave at the side door. " * 8]


def fetch(region: str) -> None:
    """Stand in for a download: write a CSV whose size follows the time of day."""
    rows = int(800 * (1 - 0.4 * math.sin(math.tau * time.time() / 86400)))
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / "export.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "region", "total", "note"])
        for row in range(rows):
            total = f"{random.uniform(5, 300):.2f}"
            writer.writerow([9007199254740993 + row, region, total, random.choice(NOTES)])
    print(f"INFO fetched {path} for region {region}", file=sys.stderr)
    print(f"::runboard bytes={path.stat().st_size}", file=sys.stderr)
    print(json.dumps({"file": str(path), "region": region}))


def parse(path: str) -> None:
    """Turn the CSV into JSON Lines. Runboard counts the lines as the step's items."""
    with open(path, newline="") as file, open(os.environ["RUNBOARD_OUTPUT"], "w") as output:
        reader = csv.DictReader(file)
        print(f"DEBUG columns: {reader.fieldnames}")
        for row in reader:
            print(json.dumps({**row, "id": int(row["id"]), "total": float(row["total"])}), file=output)
        print(f"INFO parsed {reader.line_num - 1} rows")


def load() -> None:
    """Read the previous step's output from $RUNBOARD_INPUT, and store it."""
    orders = json.loads(Path(os.environ["RUNBOARD_INPUT"]).read_text())["steps"]["parse"]
    with sqlite3.connect(FOLDER / "orders.sqlite") as database:
        database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, region, total, note)")
        database.executemany("INSERT OR REPLACE INTO orders VALUES (:id, :region, :total, :note)", orders)
    print(f"INFO \033[32mloaded\033[0m {len(orders)} orders")
    print(f"::runboard items={len(orders)}")


match sys.argv[1:]:
    case ["fetch", region]:
        fetch(region)
    case ["parse", path]:
        parse(path)
    case ["load"]:
        load()
    case _:
        sys.exit("usage: orders.py fetch REGION | parse FILE | load")
