import { Icon } from '../icon';

const SUGGESTIONS = {
  'Cancel my latest order': 'You confirm it in the chat',
  'Refund my damaged order': 'Staff approve it on their own page',
  'What are your hours?': 'A tool runs in your browser',
  'What can you do?': 'Try a reload in mid-reply',
};

export function Welcome({ onPick }: { onPick(text: string): void }) {
  return (
    <section className="welcome">
      <Icon name="bag" className="logo" />
      <h2>How can we help?</h2>
      <div>
        {Object.entries(SUGGESTIONS).map(([text, hint]) => (
          <button key={text} type="button" onClick={() => onPick(text)}>
            {text} <small>{hint}</small>
          </button>
        ))}
      </div>
    </section>
  );
}
