//! The operations, and their four spellings.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub is_rest: bool,
    /// Version 0.3.
    pub is_old: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    Stream,
    GetTask,
    ListTasks,
    CancelTask,
    Subscribe,
    CreatePush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
    Other,
}

/// With its name in policy, and its JSON-RPC methods in 1.0 and 0.3.
const NAMES: [(Operation, &str, &str, &str); 11] = [
    (Operation::Send, "send_message", "SendMessage", "message/send"),
    (Operation::Stream, "send_message", "SendStreamingMessage", "message/stream"),
    (Operation::GetTask, "get_task", "GetTask", "tasks/get"),
    (Operation::ListTasks, "list_tasks", "ListTasks", "tasks/list"),
    (Operation::CancelTask, "cancel_task", "CancelTask", "tasks/cancel"),
    (Operation::Subscribe, "subscribe_to_task", "SubscribeToTask", "tasks/resubscribe"),
    (
        Operation::CreatePush,
        "create_push_config",
        "CreateTaskPushNotificationConfig",
        "tasks/pushNotificationConfig/set",
    ),
    (Operation::GetPush, "get_push_config", "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
    (Operation::ListPush, "list_push_configs", "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
    (
        Operation::DeletePush,
        "delete_push_config",
        "DeleteTaskPushNotificationConfig",
        "tasks/pushNotificationConfig/delete",
    ),
    (Operation::ExtendedCard, "get_extended_card", "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

impl Operation {
    /// With whether the name is version 0.3's.
    pub fn of_method(method: &str) -> (Self, bool) {
        let found = NAMES.iter().find(|(_, _, new, old)| method == *new || method == *old);
        found.map_or((Self::Other, false), |(operation, _, _, old)| (*operation, method == *old))
    }

    /// From an HTTP method and the decoded segments after any version or tenant. With the task that they name.
    pub fn of_path<'a>(method: &str, segments: &[&'a str]) -> Option<(Self, Option<&'a str>)> {
        let (operation, task) = match (method, segments) {
            ("POST", ["message:send"]) => return Some((Self::Send, None)),
            ("POST", ["message:stream"]) => return Some((Self::Stream, None)),
            ("GET", ["tasks"]) => return Some((Self::ListTasks, None)),
            ("GET", ["extendedAgentCard" | "card"]) => return Some((Self::ExtendedCard, None)),
            ("GET" | "POST", ["tasks", task]) if let Some(task) = task.strip_suffix(":subscribe") => {
                (Self::Subscribe, task)
            }
            ("POST", ["tasks", task]) => (Self::CancelTask, task.strip_suffix(":cancel")?),
            ("GET", ["tasks", task]) => (Self::GetTask, *task),
            ("POST", ["tasks", task, "pushNotificationConfigs"]) => (Self::CreatePush, *task),
            ("GET", ["tasks", task, "pushNotificationConfigs"]) => (Self::ListPush, *task),
            ("GET", ["tasks", task, "pushNotificationConfigs", config]) if !config.is_empty() => (Self::GetPush, *task),
            ("DELETE", ["tasks", task, "pushNotificationConfigs", config]) if !config.is_empty() => {
                (Self::DeletePush, *task)
            }
            _ => return None,
        };
        (!task.is_empty()).then_some((operation, Some(task)))
    }

    pub fn action(self) -> String {
        ["A2a::", self.names().map_or("other", |(_, name, ..)| name)].concat()
    }

    pub fn method(self, is_old: bool) -> &'static str {
        self.names().map_or("", |(_, _, new, old)| if is_old { old } else { new })
    }

    pub fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::Stream)
    }

    pub fn is_push(self) -> bool {
        matches!(self, Self::CreatePush | Self::GetPush | Self::ListPush | Self::DeletePush)
    }

    /// What its REST form may have in its query.
    pub fn query_names(self) -> &'static [&'static str] {
        match self {
            Self::GetTask => &["historyLength"],
            Self::ListTasks => &[
                "contextId",
                "status",
                "pageSize",
                "pageToken",
                "historyLength",
                "statusTimestampAfter",
                "includeArtifacts",
            ],
            Self::ListPush => &["pageSize", "pageToken"],
            _ => &[],
        }
    }

    fn names(self) -> Option<(Self, &'static str, &'static str, &'static str)> {
        NAMES.into_iter().find(|(operation, ..)| *operation == self)
    }
}
