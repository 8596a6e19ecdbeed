//! Runboard's own reports, which `runboard exec` sends. Their format is `model::report`.

use model::source::{Guide, REPORT};

use crate::kind::{Kind, MAKE_A_TOKEN, Way};

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "reports",
        title: "Commands and reports",
        about: "Any command, with its log and a Cancel button; or any program that can post JSON.",
        steps: &[
            (MAKE_A_TOKEN, "runboard token create cron --scope report"),
            (
                "In the crontab, with the whole path to runboard. Put a line that has cd, && or | in sh -c '…':",
                "RUNBOARD_URL={origin}\nRUNBOARD_TOKEN=TOKEN\n0 3 * * * /usr/bin/runboard exec --job backup -- ./backup.sh",
            ),
            (
                "Or post a report:",
                r#"curl {origin}/api/v1/reports -H "Authorization: Bearer TOKEN" --json '{"job": "export", "external_id": "1", "status": "finished"}'"#,
            ),
        ],
    },
    jobs: &[REPORT],
    way: Way::Other,
};
