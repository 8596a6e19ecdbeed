"""Sends a DAG's run and a failed task's with OpenLineage's own client, which reads its settings from variables."""

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, JobEvent, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import (
    error_message_run,
    nominal_time_run,
    output_statistics_output_dataset,
    parent_run,
)

DAG, TASK = "01900000-0000-7000-8000-000000000001", "01900000-0000-7000-8000-000000000002"
client = OpenLineageClient()


def emit(state, minute, run, job, **datasets):
    time = f"2027-01-02T09:{minute:02}:00+00:00"
    client.emit(RunEvent(eventType=state, eventTime=time, run=run, job=Job("prod", job), **datasets))


facets = {
    "parent": parent_run.ParentRunFacet(parent_run.Run(DAG), parent_run.Job("prod", "orders")),
    "nominalTime": nominal_time_run.NominalTimeRunFacet("2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"),
}
error = error_message_run.ErrorMessageRunFacet("login with hunter2-hunter2 failed", "python", "Traceback\nLoginError")
rows = {"outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=120, size=4096)}
datasets = {
    "inputs": [InputDataset("postgres://db:5432", "shop.public.orders")],
    "outputs": [OutputDataset("s3://lake", "/orders", outputFacets=rows)],
}
emit(RunState.START, 1, Run(TASK, facets), "orders.load")
emit(RunState.FAIL, 2, Run(TASK, {**facets, "errorMessage": error}), "orders.load", **datasets)
emit(RunState.START, 0, Run(DAG), "orders")
emit(RunState.ABORT, 3, Run(DAG), "orders")
client.emit(JobEvent(eventTime="2027-01-02T09:00:00Z", job=Job("prod", "only-described")))
client.close()
