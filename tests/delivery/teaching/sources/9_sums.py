# %% [markdown]
# # Sums
#
# An assignment that imports nothing, and so is quick to mark.

# %% name="student"
STUDENT = ""

# %%
MINE = len(STUDENT)


# %% name="double"
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION


# %% name="double_tests" points=3
assert double(2) == 4, "Twice two is four."
### BEGIN HIDDEN TESTS
assert double(MINE + 7) == 2 * MINE + 14, "It fails on your own number."
### END HIDDEN TESTS

# %% [markdown]
# Why does it work?

# %% [markdown] name="why" points=2
# ### BEGIN SOLUTION
# By definition.
# ### END SOLUTION

# %% [markdown]
# Now think about halving.

# %% [markdown]
# How would you halve?

# %% [markdown] name="how" points=1
# ### BEGIN SOLUTION
# Divide.
# ### END SOLUTION
