"""Make a long launch cost a small part of itself, and scale the result back to the whole launch.

The built-in model runs the launch and keeps its course. A *window* is a stretch of that course, and its
*miniature* is a trace of just the instructions that ran in it, which starts from the L2 of that moment. The
user's simulator and the model both run the miniature, and their ratio corrects the model's whole result.
If the user's simulator is the built-in model, it instead fast-forwards between short stretches of detail.
"""
