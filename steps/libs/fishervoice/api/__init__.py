"""The public functions and their result types. `fishervoice` exports them."""
