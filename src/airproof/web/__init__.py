"""The web application, called the desk: pages and the HTTP API. A route parses, calls a service and renders."""
