"""The frame around every page."""

from html import escape

from dash import dcc, html
from dash.development.base_component import Component

from dashboard.context import Context
from dashboard.routes import ACTIONS, SECTIONS

POLL_MS = 2000


def index_page(context: Context) -> str:
    return """<!DOCTYPE html>
<html lang="en">
<head>
{%metas%}
<title>{%title%}</title>
<link rel="icon" type="image/svg+xml" href="PREFIX/assets/logo.svg">
<script>document.documentElement.dataset.theme = localStorage.getItem("fanwatch-theme") ?? ""</script>
{%css%}
</head>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
{%app_entry%}
{%config%}{%scripts%}{%renderer%}
</body>
</html>""".replace("PREFIX", escape(context.prefix))


def layout(context: Context) -> Component:
    return html.Div(
        [
            html.A("Skip to content", href="#content", className="skip button"),
            _sidebar(context),
            html.Div(
                [
                    html.P("The server is not answering. What you see may be out of date.", className="offline"),
                    html.P("Demo. These are sample runs, and nothing here is kept.", className="demo")
                    if context.demo
                    else None,
                    html.Main(id="content", tabIndex=-1, disable_n_clicks=True),
                ],
                className="stage",
            ),
            html.Div(id="notice", role="status", disable_n_clicks=True),
            dcc.Location(id="url", refresh=False),
            dcc.Store(id="shown"),
            *(dcc.Store(id=action.name) for action in ACTIONS),
            dcc.Interval(id="poll", interval=POLL_MS),
        ],
        className="shell",
    )


def _sidebar(context: Context) -> Component:
    links = [
        html.A(section.name, href=context.prefix + path, className=f"icon-{section.name.lower()}")
        for path, section in SECTIONS.items()
    ]
    tools: list[Component] = [html.Button("Theme", className="theme-switch icon-theme", title="Switch light and dark")]
    if context.has_login:
        sign_out = html.Button("Sign out", className="icon-leave")
        tools.append(html.Form(sign_out, action=f"{context.prefix}/logout", method="post"))
    brand = html.A([html.Img(src=f"{context.prefix}/assets/logo.svg", alt=""), "fanwatch"], href=f"{context.prefix}/")
    return html.Header(
        [html.Div(brand, className="brand"), html.Nav(links), html.Div(tools, className="tools")], className="sidebar"
    )
