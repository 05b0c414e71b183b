"""Every command, as `--help` lists it. A command's module is imported only when the command is chosen.

To add one, write a function under `@command` in a module of this package, and give it a row here.
"""

# Group -> name -> (its module in this package, what it does).
GROUPS = {
    "Store": {
        "put": ("writing", "Store a new version of a key"),
        "append": ("writing", "Add to what a key says"),
        "remember": ("remembering", "Store a text or a conversation, and find its facts"),
        "put-many": ("writing", "Store a batch of JSON lines, all or none"),
        "change": ("browsing", "Change a memory's text or fields, and keep the rest"),
        "delete": ("writing", "Hide a key and its history"),
        "revert": ("writing", "Withdraw a key's summaries"),
        "erase": ("writing", "Remove memories from every file, for good"),
    },
    "Read": {
        "get": ("reading", "Print what a key says"),
        "show": ("browsing", "Show a memory with its fields and facts"),
        "list": ("browsing", "List memories, newest first"),
        "count": ("browsing", "Count memories, by type and state"),
        "ls": ("reading", "List keys in order"),
        "scan": ("reading", "Print the keys and texts under a prefix"),
        "history": ("reading", "Show every version of a key"),
        "diff": ("reading", "Show what a version or a merge changed"),
        "events": ("following", "Show or follow what any process has done"),
    },
    "Find": {
        "search": ("searching", "Find memories by meaning and by keyword"),
        "context": ("searching", "Print the best hits as cited text for a prompt"),
        "ask": ("remembering", "Answer a question, with citations"),
        "facts": ("remembering", "List or search the facts found in memories"),
    },
    "Connect": {
        "install": ("coding", "Give a coding agent a memory"),
        "uninstall": ("coding", "Take it out again, and keep the memories"),
        "recall": ("coding", "Show what a coding agent would be told for a prompt"),
        "mcp": ("mcp", "Serve the store to an MCP client"),
        "serve": ("serving", "Serve the store over HTTP"),
        "token": ("serving", "Make a token for the server"),
        "tokens": ("serving", "List or revoke the server's tokens"),
    },
    "Files": {
        "import": ("files", "Store Markdown files, JSON Lines or chat transcripts"),
        "export": ("files", "Write each memory as a Markdown file"),
        "backup": ("safety", "Copy the whole store, which may be in use"),
        "migrate": ("migrating", "Copy the whole store to PostgreSQL, or back to a folder"),
    },
    "Graph": {
        "entities": ("connecting", "List the people, places and things mentioned"),
        "profile": ("connecting", "Show all that is known of an entity"),
        "edges": ("connecting", "List an entity's relations"),
        "neighbours": ("connecting", "List the entities around one"),
        "path": ("connecting", "Explain how two entities are connected"),
        "relate": ("connecting", "Store a relation between two entities"),
        "links": ("connecting", "Show a note's links and backlinks"),
        "episodes": ("connecting", "List stretches of conversation"),
    },
    "Reflect": {
        "contradictions": ("reflecting", "List facts that cannot both be true"),
        "resolve": ("reflecting", "Settle a contradiction"),
        "dream": ("reflecting", "Reason over what has changed, and consolidate"),
        "insights": ("reflecting", "List what dreams have found"),
        "forget": ("reflecting", "Let unused memories fade"),
        "revive": ("reflecting", "Make a faded memory active again"),
        "rules": ("reflecting", "List the rules for search and ask"),
        "rule": ("reflecting", "Add, switch or remove a rule"),
    },
    "Attend": {
        "heartbeat": ("attending", "Show what deserves attention now"),
        "done": ("attending", "End the nudges about a plan or a question"),
        "schedule": ("attending", "Set a reminder"),
        "schedules": ("attending", "List the reminders"),
        "reschedule": ("attending", "Change, snooze or cancel a reminder"),
        "ack": ("attending", "Acknowledge a reminder"),
    },
    "Share": {
        "teams": ("sharing", "List the teams and their members"),
        "team": ("sharing", "Create or delete a team, or change its members"),
        "audiences": ("sharing", "Show whose memories the caller reads"),
    },
    "Look after": {
        "stats": ("upkeep", "Show sizes, backlogs and errors"),
        "inspect": ("upkeep", "Show levels, tables, key ranges and file paths"),
        "flush": ("upkeep", "Write the log out as a Markdown table"),
        "compact": ("upkeep", "Merge unmerged histories, then all tables"),
        "maintain": ("upkeep", "Do all background work that is due"),
        "check": ("safety", "Verify every file of the store"),
        "repair": ("safety", "Rebuild indexes, and salvage what is sound"),
    },
    "Other": {
        "demo": ("demo", "Take a short tour in a temporary store"),
        "completion": ("completing", "Print a script for shell completion"),
        "bench": ("benchmark", "Compare ways of keeping histories"),
    },
}

MODULES = {name: module for group in GROUPS.values() for name, (module, _) in group.items()}
