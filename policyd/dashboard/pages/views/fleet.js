// The hosts, their slots, and why the fleet last did what it did.

import { h } from "../lib/dom.js";
import { look } from "../lib/resources.js";
import { ago, duration, number } from "../lib/words.js";
import { badge, card, empty, figures, heading, journal, loaded, notice } from "../parts/basics.js";
import { phrase, sentence, table, unavailable } from "../parts/basics.js";

const REFRESH_SECONDS = 2;

export function fleet() {
  const resource = look("fleet", REFRESH_SECONDS);
  const provider = resource.data?.provider;
  return [heading("Fleet", provider && h("span.tag", provider)), loaded(resource, describe)];
}

function describe(view) {
  const { provider, hosts, nodes, history, problems, reason } = view;
  const isEmpty = !provider && !hosts.length && !nodes.length;
  return [
    provider && reason && h("p.lead", sentence(reason)),
    problems.map((problem) => notice("bad", phrase(problem))),
    !isEmpty && h("div.card", totals(view)),
    card("Hosts", null, hosts.length ? hostTable(hosts) : noHosts(provider)),
    nodes.length > 0 && card("Other nodes of the swarm", null, nodeTable(nodes)),
    history.length > 0 && card("History", null, journal(history)),
  ];
}

function totals({
  provider,
  hosts,
  billing,
  floor,
  max,
  on_their_way,
  used,
  slots,
  free,
  headroom,
  waiting,
}) {
  return figures([
    ["Hosts", number(hosts.length), provider && `${billing} bought, between ${floor} and ${max}`],
    ["Slots in use", [number(used), h("small", ` of ${number(slots)}`)]],
    ["Slots free", number(free), provider && `Headroom is ${headroom}`],
    ["Waiting for a slot", number(waiting), provider && `Hosts on their way: ${on_their_way}`],
  ]);
}

function noHosts(provider) {
  if (provider) return empty("No hosts now", "One is bought when work needs it.");
  const how = ["Give ", h("code", "[fleet]"), " a provider to buy them on demand, or see "];
  return empty("No hosts yet", how, h("code", "wakegate fleet --help"), " to add your own.");
}

function slotsOf({ slots, used }) {
  if (slots === null || used === null) return unavailable("The host has not reported them");
  const width = `${slots ? Math.min(100, (100 * used) / slots) : 0}%`;
  return h("span.tally", h("span.meter", h("i", { style: { width } })), `${used} of ${slots}`);
}

function hostTable(hosts) {
  const idle = ({ idle_seconds }) =>
    idle_seconds !== null && h("p.muted", `Idle for ${duration(idle_seconds)}`);
  const columns = [
    [
      "Host",
      (host) => [h("span.strong", host.name || host.id), h("p.muted", host.machine ?? host.id)],
    ],
    ["State", (host) => [badge(host.state), host.note && h("p.muted", sentence(host.note))]],
    ["Since", (host) => ago(host.since)],
    ["Slots in use", (host) => [slotsOf(host), idle(host)]],
    ["Origin", (host) => (host.bought ? "Bought" : "Your own")],
  ];
  return table(columns, hosts, (host) => host.id);
}

function nodeTable(nodes) {
  const state = ({ ready, cordoned }) =>
    ready ? badge(cordoned ? "cordoned" : "ready") : badge("failed", "down");
  const columns = [
    ["Node", (node) => [h("span.strong", node.name), node.manager && h("span.tag", "manager")]],
    ["State", state],
    ["Slots in use", slotsOf],
  ];
  return table(columns, nodes, (node) => node.id);
}
