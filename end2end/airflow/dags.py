from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task, task_group

with DAG("orders.daily", schedule=None, is_paused_upon_creation=False):

    @task(task_id="load.rows")
    def load():
        print("loading the rows")
        if not Path("~/mended").expanduser().exists():
            raise ValueError("the table is locked")

    BashOperator(task_id="extract", bash_command="echo x >> ~/extracted") >> load()

with DAG("slow", schedule=None, is_paused_upon_creation=False):
    BashOperator(task_id="wait", bash_command="echo $$ > ~/pid; for n in $(seq 600); do echo tick $n; sleep 1; done")

with DAG("mapped", schedule=None, is_paused_upon_creation=False):
    BashOperator.partial(task_id="each").expand(bash_command=["echo a | tee -a ~/each", "echo b | tee -a ~/each"])

with DAG("looped", schedule=None, is_paused_upon_creation=False):

    @task_group(prefix_group_id=False)
    def passes():
        @task
        def count(*, loop):
            print(f"pass {loop.index}")

        count()

    passes.loop(max_iterations=2)
