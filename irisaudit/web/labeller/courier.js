// Sends what an earlier visit left in the outbox, and says so for as long as it cannot.
// It also ends the page of someone whose access has ended.

export default function mount({ data, parentElement }) {
  const notice = parentElement.querySelector("p") ?? parentElement.appendChild(document.createElement("p"));
  notice.className = "saved";
  notice.dataset.state = "stuck";
  const show = () => {
    const { problem } = outbox;
    notice.hidden = !problem;
    notice.textContent = problem ? `⚠ ${outbox.waiting().length} not saved yet. ${problem} This page keeps trying.` : "";
  };
  const leave = (error) => error.isShutOut && location.reload();
  const beat = () => window.irisauditNotice.isConnected && post(data, "pulse").catch(leave);
  if (!window.irisauditNotice) keepPulse(() => true, beat);
  window.irisauditNotice = notice;
  const outbox = (window.irisauditCourier ??= new Outbox(data, new Storage(data)));
  outbox.onChange = show;
  show();
  outbox.flush();
}
