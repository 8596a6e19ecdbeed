"""A Celery application that knows nothing of Runboard. As a script, it sends the tasks in its argument."""

import json
import os
import sys
import time
from pathlib import Path

from celery import Celery
from celery.exceptions import Ignore

app = Celery("shop", broker=os.environ["BROKER"])
app.conf.update(json.loads(os.environ["SETTINGS"]))


@app.task(name="shop.note")
def note(*args, **kwargs):
    with open("noted", "a") as file:
        print(json.dumps([args, kwargs]), file=file)
    return {"count": len(args)}


@app.task(name="shop.fail")
def fail():
    raise ValueError("the card was declined")


@app.task(name="shop.flaky", bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(exc=ConnectionError(f"try {self.request.retries + 1}"), countdown=0)


@app.task(name="shop.wait")
def wait(gate, *args):
    Path(f"{gate}.pid").write_text(str(os.getpid()))
    while not Path(gate).exists():
        time.sleep(0.05)
    note(*args)


@app.task(name="shop.consume")
def consume(items):
    note(items)
    items.pop()


@app.task(name="shop.crash")
def crash():
    os._exit(1)


@app.task(name="shop.ignore")
def ignore():
    raise Ignore


@app.task(name="shop.quiet", send_events=False, ignore_result=True)
def quiet(gate):
    wait(gate)


@app.task(name="shop.stuck", acks_late=True, acks_on_timeout=False, time_limit=1)
def stuck():
    if not Path("stuck").exists():
        Path("stuck").touch()
        time.sleep(60)


@app.task(name="shop.declined", acks_late=True, acks_on_failure=False)
def declined():
    raise ConnectionError("the bank is away")


@app.task(name="shop.spawn")
def spawn():
    note.delay("child")


if __name__ == "__main__":
    if sys.argv[1] == "--event":
        with app.events.default_dispatcher() as events:
            events.send("task-started", uuid=7)
    else:
        print(json.dumps([app.send_task(f"shop.{task.pop('name')}", **task).id for task in json.loads(sys.argv[1])]))
