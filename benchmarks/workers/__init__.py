"""The processes that the harness talks to: one for each Python contestant, and one for memory."""

# Marks a reply among whatever else a library prints.
REPLY = "reply: "
