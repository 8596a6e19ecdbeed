//! Icons from Lucide. Each page holds them once, and refers to them by number.

use leptos::prelude::*;

macro_rules! icons {
    ($($name:ident = $lucide:ident),+ $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Icon { $($name),+ }

        #[cfg(feature = "ssr")]
        pub(crate) static SPRITE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            let symbol = |(number, data)| format!(r#"<symbol id="i{number}" viewBox="0 0 24 24">{data}</symbol>"#);
            [$(icondata_lu::$lucide.data),+].into_iter().enumerate().map(symbol).collect()
        });
    };
}

icons! {
    Array = LuBrackets,
    Ascending = LuArrowUp,
    Backfill = LuHistory,
    Bell = LuBell,
    Bookmark = LuBookmark,
    Bulk = LuListChecks,
    Busy = LuLoader,
    Calendar = LuCalendar,
    Cancel = LuBan,
    Close = LuX,
    Cloud = LuCloud,
    Columns = LuColumns3,
    Compare = LuGitCompareArrows,
    Completed = LuCheck,
    Constant = LuToggleLeft,
    Copy = LuCopy,
    Database = LuDatabase,
    Debug = LuBug,
    Delete = LuTrash2,
    Descending = LuArrowDown,
    Down = LuChevronDown,
    Download = LuDownload,
    Empty = LuCircleDashed,
    Eye = LuEye,
    Failure = LuCircleX,
    File = LuFileText,
    Filter = LuListFilter,
    Info = LuInfo,
    Input = LuLogIn,
    Keys = LuKeyboard,
    Logo = LuActivity,
    More = LuEllipsis,
    Number = LuHash,
    Object = LuBraces,
    Panel = LuPanelRight,
    Pause = LuPause,
    Play = LuPlay,
    Queued = LuHourglass,
    Restart = LuRotateCw,
    Right = LuChevronRight,
    Scheduled = LuClock,
    Search = LuSearch,
    Settings = LuSettings,
    SignOut = LuLogOut,
    Skipped = LuCircleMinus,
    Snowflake = LuSnowflake,
    Step = LuBox,
    Stream = LuRadio,
    Success = LuCircleCheck,
    Table = LuTable,
    Text = LuType,
    Warning = LuTriangleAlert,
    Web = LuGlobe,
}

impl Icon {
    pub fn view(self) -> impl IntoView {
        view! { <svg class="icon" aria-hidden="true"><use_ href=format!("#i{}", self as u8) /></svg> }
    }
}
