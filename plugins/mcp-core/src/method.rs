//! What a client can send.

macro_rules! methods {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $($variant,)*
            /// A GET.
            Stream,
            /// A DELETE.
            Close,
            Response,
            Other,
        }

        impl Method {
            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Other,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Stream => "stream",
                    Self::Close => "close",
                    Self::Response => "response",
                    Self::Other => "other",
                }
            }
        }
    };
}

methods! {
    Initialize "initialize",
    Discover "server/discover",
    Ping "ping",
    SetLevel "logging/setLevel",
    Listen "subscriptions/listen",
    ToolsList "tools/list",
    PromptsList "prompts/list",
    ResourcesList "resources/list",
    TemplatesList "resources/templates/list",
    ToolsCall "tools/call",
    PromptsGet "prompts/get",
    ResourcesRead "resources/read",
    Subscribe "resources/subscribe",
    Unsubscribe "resources/unsubscribe",
    Complete "completion/complete",
    TasksGet "tasks/get",
    TasksResult "tasks/result",
    TasksList "tasks/list",
    TasksCancel "tasks/cancel",
    TasksUpdate "tasks/update",
    Initialized "notifications/initialized",
    Cancelled "notifications/cancelled",
    Progress "notifications/progress",
    RootsChanged "notifications/roots/list_changed",
    TaskStatus "notifications/tasks/status",
}

impl Method {
    /// Its name in policy.
    pub fn action(self) -> String {
        ["Mcp::", self.name()].concat()
    }

    /// The parameter that says what it concerns.
    pub fn subject(self) -> Option<&'static str> {
        match self {
            Self::ToolsCall | Self::PromptsGet => Some("name"),
            Self::ResourcesRead | Self::Subscribe | Self::Unsubscribe => Some("uri"),
            Self::TasksGet | Self::TasksResult | Self::TasksCancel | Self::TasksUpdate => Some("taskId"),
            _ => None,
        }
    }

    /// Whether 2026-07-28 has dropped it, among those whose parameters are checked here.
    pub fn is_dropped(self) -> bool {
        matches!(self, Self::Subscribe | Self::Unsubscribe | Self::TasksResult | Self::TasksList)
    }

    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::ToolsList | Self::PromptsList | Self::ResourcesList | Self::TemplatesList | Self::TasksList
        )
    }

    /// Whether `Mcp-Name` must repeat that.
    pub fn is_named_in_header(self) -> bool {
        self.subject().is_some() && !matches!(self, Self::Subscribe | Self::Unsubscribe | Self::TasksResult)
    }
}
