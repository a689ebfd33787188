"""How the page looks. Colours are the theme's, so that it follows the browser into dark mode."""

from gradio.themes import Default

# Gradio's default fonts come from Google.
THEME = Default(
    primary_hue="indigo",
    neutral_hue="slate",
    radius_size="lg",
    font=["system-ui", "sans-serif"],
    font_mono=["monospace"],
).set(body_text_color_subdued="*neutral_500")

CSS = """
.gradio-container .main { max-width: 1600px; padding: 14px 1.8vw !important; }
.html-container { padding: 0 !important; }
.html-container.pending, .html-container .pending { opacity: 1 !important; }
.html-container .hint { color: var(--body-text-color-subdued); font-size: 13px; }
footer { display: none !important; }

#header header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 14px; }
#header h1 { font-size: 24px; font-weight: 700; color: var(--primary-500); }
#header [role=status] { margin-left: auto; font-size: 13px; color: var(--body-text-color-subdued); }
#header .spinner {
    display: inline-block; width: 13px; height: 13px; margin: 0 8px -2px 0; border-radius: 50%;
    border: 2px solid var(--primary-500); border-top-color: transparent;
    animation: turning 1s steps(8) infinite;
}
@keyframes turning { to { transform: rotate(1turn); } }

.side { gap: 10px; flex-wrap: nowrap; height: max(100vh - 88px, 620px); }
.side > * { flex: none !important; }
.side > #stage, .side > #chat { flex: 1 1 0 !important; min-height: 0; }
.side button.sm {
    flex: none; width: auto; padding: 5px 12px; font-size: 13px; font-weight: 500;
    background: none; border: 1px solid var(--border-color-primary);
}
.side button.sm:enabled:hover { border-color: var(--primary-400); }
.chips, #actions { gap: 6px; align-items: center; }
#actions .form, #actions .block { border: 0; padding: 0; background: none; box-shadow: none; }
#actions label { white-space: nowrap; }
.chips button.sm { border-radius: 99px; }

#files { min-height: 0; }
#files [data-testid=block-label] {
    position: static; width: 100%; justify-content: center; padding: 8px 8px 0;
    border: 0; box-shadow: none; background: none; color: var(--body-text-color);
}
#files > button { position: static; height: auto !important; }
#files > button .wrap {
    flex-direction: row; gap: 6px; min-height: 0; padding: 0 0 8px; font-size: 13px;
}
#files .icon-wrap { display: none; }
#files .file-preview-holder { max-height: 30px; }

#stage { position: relative; }
#viewer { height: 100% !important; background: var(--background-fill-secondary); }
#legend { position: absolute; inset: auto 0 0; padding: 10px; pointer-events: none; }
#legend .key {
    display: inline-flex; align-items: center; gap: 6px; margin: 0 6px 4px 0; padding: 2px 10px;
    font-size: 13px; border-radius: 99px; background: var(--background-fill-primary);
    border: 1px solid var(--border-color-primary);
}
#legend i { width: 12px; height: 12px; border: 2.5px solid; }
#controls { gap: 6px; align-items: center; }
#view .wrap { gap: 6px; }
#view label { padding: 5px 10px; }
#view label, #up input { font-size: 13px; }

#cards { gap: 10px; }
#cards > *, #chat {
    border: 1px solid var(--border-color-primary) !important; border-radius: var(--block-radius);
}
#cards > * { height: 136px; padding: 9px 12px; overflow-y: auto !important; font-size: 13px; }
#cards h2 { font-weight: 600; margin-bottom: 2px; }
#cards h2, #cards p, #chat p, #chat dd { overflow-wrap: anywhere; }
#candidates li { display: grid; grid-template-columns: 45% 1fr 38px; gap: 6px; line-height: 18px; }
#candidates li span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
#candidates li span:last-child { text-align: right; font-variant-numeric: tabular-nums; }
#candidates i { display: block; height: 7px; margin: auto 0; border-radius: 4px; }
#candidates li > i { background: var(--border-color-primary); }
#candidates i i { background: var(--primary-500); }

/* In a reversed column the browser itself keeps the newest line in view. */
#chat .log {
    position: absolute; inset: 0; display: flex; flex-direction: column-reverse; overflow-y: auto;
}
#chat .log > div {
    flex: 1 0 auto; display: flex; flex-direction: column; gap: 10px; padding: 16px;
}
#chat .log > div > .hint { margin: auto; }
#chat .question, #chat .reply { max-width: 92%; padding: 9px 14px; border-radius: 14px; }
#chat .question, #chat .answer { font-size: 15px; white-space: pre-wrap; }
#chat .question { align-self: flex-end; background: var(--primary-600); color: white; }
#chat .reply {
    align-self: flex-start; background: var(--background-fill-secondary);
    border: 1px solid var(--border-color-primary);
}
#chat [aria-busy=true] .answer::after { content: "\\2026"; color: var(--primary-500); }
#chat details { margin-bottom: 4px; font-size: 13px; }
#chat summary { cursor: pointer; color: var(--body-text-color-subdued); }
#chat dl { display: grid; grid-template-columns: auto 1fr; gap: 4px 12px; margin: 6px 0 10px; }
#chat dt { font-weight: 600; color: var(--primary-500); }

@media (max-width: 700px) {
    #header [role=status] { margin-left: 0; }
    .side { height: auto; }
    .side > #stage { flex-basis: 320px !important; }
    .side > #chat { flex-basis: 360px !important; }
    #view { min-width: 290px !important; }
    #cards > * { height: auto; min-width: 100% !important; }
    #actions button.sm { padding: 5px 9px; }
    #chat dl { grid-template-columns: 1fr; gap: 0; }
}
"""
