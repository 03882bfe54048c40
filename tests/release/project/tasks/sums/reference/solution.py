import json
from pathlib import Path

SCALE = 1


def total(values):
    return SCALE * sum(values)


if __name__ == "__main__":
    values = json.loads(Path("values.json").read_text())
    Path("result.json").write_text(json.dumps({"total": total(values)}))
