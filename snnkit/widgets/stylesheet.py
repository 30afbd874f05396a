"""The style sheet of widgets. Text takes the notebook's colour, so both themes work."""

from snnkit.plot import svg
from snnkit.plot.style import BLUE, GREEN, RED

# JupyterLab takes a key for a command (`d d` deletes the cell) unless the focus is in a text field
# or has this attribute, which ipywidgets cannot set. Ctrl, Cmd and Shift-Enter stay JupyterLab's.
_KEEP_KEYS = """window.snnkitKeys ||= event => {
  const shortcut = event.ctrlKey || event.metaKey || event.shiftKey && event.key == 'Enter';
  if (event.target.closest?.('.snnkit'))
    event.target.toggleAttribute('data-lm-suppress-shortcuts', !shortcut);
};
window.addEventListener('keydown', window.snnkitKeys, true)"""

STYLE = f"""<style onload="{_KEEP_KEYS}">{svg.CSS}
.snnkit {{ max-width: 1000px; padding: 8px 12px; border: 1px solid #8a8a8a55; border-radius: 8px; }}
.snnkit {{ container-type: inline-size; }}
.snnkit, .snnkit * {{ box-sizing: border-box; }}
.snnkit > *, .snnkit-bar > * {{ flex: 0 0 auto; }}
.snnkit .widget-html-content {{ min-width: 0; line-height: 1.45; }}
.snnkit .widget-html {{ margin: 0; }}
.snnkit .snnkit-bar {{ flex-flow: row wrap; align-items: center; }}
.snnkit .snnkit-bar > :first-child {{ flex: 1 1 auto; font-size: 16px; font-weight: bold; }}
.snnkit .snnkit-bar .jupyter-button {{ width: auto; min-width: 62px; border-radius: 4px; }}
.snnkit .snnkit-controls {{
  display: grid; grid-template-columns: repeat(auto-fill, minmax(min(275px, 100%), 1fr));
  column-gap: 8px; margin: 4px 0; overflow: visible;
}}
.snnkit .snnkit-controls > * {{ width: auto; min-width: 0; margin: 1px 0; }}
.snnkit .snnkit-controls .widget-label {{ width: 104px; flex: 0 0 auto; margin-right: 6px; }}
.snnkit .snnkit-number {{ overflow: visible; }}
.snnkit .snnkit-number .widget-slider {{ flex: 1 1 0; width: auto; min-width: 0; margin: 0; }}
.snnkit .snnkit-controls .widget-readout, .snnkit .snnkit-number .widget-text {{
  flex: 0 0 66px; width: 66px; min-width: 0; margin: 0;
}}
.snnkit .snnkit-controls .widget-readout, .snnkit .snnkit-number input[type="text"] {{
  padding: 0 4px; border: none; border-radius: 3px; background: #8a8a8a22; text-align: left;
}}
.snnkit .snnkit-controls .slider-container {{ min-width: 30px; margin: 0 8px 0 6px; }}
.snnkit .snnkit-controls select {{ min-width: 0; }}
.snnkit .widget-play {{ width: auto; margin: 2px; }}
.snnkit .widget-play .jupyter-button {{ margin: 0 1px; background: {BLUE}; color: white; }}
.snnkit .widget-play .jupyter-button:nth-last-child(2) {{ display: none; }}
.snnkit .widget-play i {{ font: inherit; margin: 0; }}
.snnkit .widget-play .fa-play::before {{ content: "Play"; }}
.snnkit .widget-play .fa-pause::before {{ content: "Pause"; }}
.snnkit .snnkit-strip {{ overflow: visible; position: relative; }}
.snnkit .snnkit-strip::after {{
  content: "← click to place input spikes"; position: absolute; left: 100%; margin-left: 12px;
  white-space: nowrap; line-height: 22px; font-size: 13px;
}}
@container (max-width: {svg.NARROW_BELOW}px) {{
  .snnkit .snnkit-strip {{ margin: 22px 0 4px !important; }}
  .snnkit .snnkit-strip::after {{
    content: "Click to place input spikes:"; left: 0; top: -22px; margin: 0;
  }}
}}
@container (max-width: 360px) {{
  .snnkit .snnkit-bar > :first-child {{ flex-basis: 100%; }}
  .snnkit .snnkit-controls .widget-label {{ width: 90px; margin-right: 3px; font-size: 11px; }}
}}
.snnkit .snnkit-strip .jupyter-button {{
  flex: 1 1 0; width: 0; min-width: 0; height: 22px; margin: 0 1px; padding: 0;
  border-radius: 3px; background: #8a8a8a40; box-shadow: none;
}}
.snnkit .snnkit-strip .jupyter-button:hover {{ outline: 2px solid {BLUE}; }}
.snnkit .snnkit-strip .jupyter-button.mod-active {{ background: {GREEN}; }}
.snnkit-line {{ font: 14px/1.5 Helvetica, Arial, sans-serif; }}
.snnkit-line {{ font-variant-numeric: tabular-nums; white-space: pre-wrap; }}
.snnkit-error {{ border-left: 4px solid {RED}; background: {RED}22; padding: 4px 8px; }}
.snnkit pre.snnkit-code {{ background: #8a8a8a22; padding: 8px; overflow-x: auto; color: inherit; }}
[data-jp-theme-light="false"] .snnkit-picture, [theme="dark"] .snnkit-picture {{
  filter: brightness(1.3);
}}
</style>"""
