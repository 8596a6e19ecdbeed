/** A folder of other people's events, crontabs and exports. The tests that need it are reported as skipped without it. */
export const SAMPLES = process.env.RUNBOARD_SAMPLES ?? "";
export const NO_SAMPLES = "RUNBOARD_SAMPLES is not set";
