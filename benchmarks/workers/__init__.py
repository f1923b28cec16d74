"""The processes that the harness talks to: one for each Python contestant, and one for memory."""

# Marks a reply among whatever else a library prints.
REPLY = "reply: "

# Of SGD in the training cases. js/serve.ts has the same two.
LEARNING_RATE = 0.01
# The steps from the initial weights after which the loss and the weights are checked.
CHECKED_STEPS = 2

# Of the stencil whose gradient is timed.
STENCIL_STEPS = 200


def sample(flat):
    """Up to about 4,000 of the values, spread evenly: checking 16M would outlast the timing."""
    return flat[:: len(flat) // 4096 | 1]
