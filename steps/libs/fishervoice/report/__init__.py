"""HTML reports and plots, rendered from Jinja2 templates with static CSS and JavaScript."""
