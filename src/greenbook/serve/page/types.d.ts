// What the HTTP API sends. Only the type checker reads this file.

export interface About {
  name: string;
  data: null | {
    metrics: { name: string; description: string }[];
    dates: null | { first: string; last: string };
    questions: string[];
    reports: { name: string; title: string }[];
  };
}

export interface ListedChat {
  id: string;
  title: string;
}

export interface Transcript {
  turns: Turn[];
  pending: PendingCall[];
}

export interface Turn {
  question: string | null;
  attachments: string[];
  html: string;
  ending: string;
  reason: string;
  used: string | null;
  answer: string | null;
  results: string[];
  choices: string[];
  sources: Source[];
  calls: { name: string; args: object; success: boolean }[];
}

export interface Source {
  file: string;
  unit: string | null;
  first: number | null;
  last: number | null;
  quote: string | null;
  was_sent: boolean;
}

export interface PendingCall {
  id: string;
  name: string;
  args: Record<string, unknown>;
  kind: "approval" | "result";
}

export type RunEvent =
  | { type: "TEXT_MESSAGE_CONTENT"; delta: string }
  | { type: "TOOL_CALL_START"; toolCallName: string }
  | { type: "TEXT_MESSAGE_END" | "TOOL_CALL_RESULT" | "REASONING_START" };

export interface Table {
  columns: { name: string; label: string; numeric: boolean }[];
  rows: string[][];
  figures: string[];
  indexes: number[];
  totals: boolean[];
  total: number;
  offset: number;
  used: string;
  sql: string | null;
  chart: boolean;
  has_rows: boolean;
}

export interface Report {
  title: string;
  subtitle: string;
  warning: string;
  panels: Panel[];
}

export interface Panel {
  title: string;
  dates: string;
  warning: string;
  error: string | null;
  html: string;
  table: Table | null;
  svg: string | null;
}
