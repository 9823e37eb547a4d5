// Keeps the rows that a list drops as it is scrolled or paged, and puts them back into the page's copy.
(copyOf) => {
  const FEWEST_ROWS = 3;
  const lists = new Map(); // by place, since a list may be made anew: its last rows, and those that it has dropped
  let places = new WeakMap();
  let dropsRows = false;
  const wereDropped = () => dropsRows;

  const keyOf = (row) => `${row.textContent.trim()} ${row.querySelector("a")?.href ?? ""}`;
  const kindOf = (row) => row.classList[0] ?? row.id.replace(/\d+/g, "");

  function placeOf(node) {
    const parent = node.parentElement;
    if (!parent) return "";
    if (!places.has(node)) {
      [...parent.children].forEach((each, index) => places.set(each, each.id || `${placeOf(parent)}/${index}`));
    }
    return places.get(node);
  }

  // From the top down. A list that uses its elements again has them in any order.
  function rowsOf(list) {
    const rows = [...list.children].filter((row) => row.textContent.trim());
    const isAlike = rows.every((row) => row.localName === rows[0].localName && row.localName !== "script");
    const tops = new Map(isAlike ? rows.map((row) => [row, row.getBoundingClientRect().top]) : []);
    return isAlike ? rows.sort((one, other) => tops.get(one) - tops.get(other)) : [];
  }

  // Those before the row that is now first. If none has stayed, the list has leapt on, or has only had placeholders.
  function dropped(before, keys) {
    const stayed = before.findIndex(({ key }) => keys.has(key));
    if (stayed >= 0) return before[stayed].key === keys.values().next().value ? before.slice(0, stayed) : [];
    const areDistinct = new Set(before.map(({ key }) => key)).size === before.length;
    return areDistinct && before.length >= FEWEST_ROWS ? before : [];
  }

  function note() {
    let hasDropped = false;
    places = new WeakMap();
    const notePlace = (list) => {
      const rows = rowsOf(list);
      const known = lists.get(placeOf(list)) ?? { last: [], gone: new Map() };
      if (rows.length < (known.last.length ? 1 : FEWEST_ROWS)) return false;
      const kinds = new Set(rows.map(kindOf)); // a banner that was closed is no row
      const gone = dropped(known.last, new Set(rows.map(keyOf))).filter(({ twin }) => kinds.has(kindOf(twin)));
      for (const { key, twin } of gone) known.gone.set(key, twin);
      const twins = new Map(known.last.map(({ key, twin }) => [key, twin]));
      known.last = rows.map((row) => ({ key: keyOf(row), twin: twins.get(keyOf(row)) ?? copyOf(row) }));
      lists.set(placeOf(list), known);
      return gone.length > 0;
    };
    // What lies within the rows of a list that drops them is no list of its own.
    const visit = (node) => {
      const isList = node.childElementCount >= FEWEST_ROWS || lists.has(placeOf(node));
      if (isList && !holdsAList(node) && notePlace(node)) hasDropped = true;
      if (lists.get(placeOf(node))?.gone.size) return;
      for (const child of node.children) if (child.childElementCount) visit(child);
    };
    if (document.body) visit(document.body);
    return hasDropped;
  }

  // A box of the layout has one child that is most of it.
  const holdsAList = (node) => {
    const most = node.textContent.length / 2;
    return node.childElementCount >= FEWEST_ROWS && [...node.children].some((child) => child.textContent.length > most);
  };

  function restore(node, twin) {
    const known = node.childElementCount && wereDropped() && lists.get(placeOf(node));
    if (!known?.gone?.size) return;
    const rows = new Map(known.gone);
    for (const { key, twin } of known.last) rows.set(key, twin);
    twin.replaceChildren(...[...rows.values()].map((row) => row.cloneNode(true)));
  }

  return { note: () => note() && (dropsRows = true), restore, wereDropped };
}
