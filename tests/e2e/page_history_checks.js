/* Appended to the page of two events. Changes the view, and then goes back and forward. */
async function check() {
  const get = (id) => document.getElementById(id);
  const view = () => ({
    event: get("event").selectedOptions[0].textContent,
    totals: get("totals").textContent,
    frame: get("frame").textContent,
    inverted: get("inverted").checked,
    address: location.hash,
  });
  const go = async (steps) => {
    await new Promise((arrived) => {
      addEventListener("popstate", arrived, { once: true });
      history.go(steps);
    });
    /* The browser restores the controls' values after the event. */
    await new Promise((later) => setTimeout(later, 100));
    return view();
  };
  const seen = { first: view() };

  get("event").value = 1;
  get("event").dispatchEvent(new Event("change"));
  seen.second = view();
  get("inverted").click();
  for (const key of ["ArrowDown", "Enter"]) get("flame").dispatchEvent(new KeyboardEvent("keydown", { key }));
  seen.zoomed = view();
  seen.back_to_first = await go(-3);
  seen.forward_to_second = await go(1);
  seen.forward_to_zoomed = await go(2);
  return seen;
}
