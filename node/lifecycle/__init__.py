"""A study's life. Each event stores a fact, and then calls `reconcile`.

| Event | Stored by |
|---|---|
| Images, corrections and rejection notes arrive; a conflict is decided | `spool.corrections` |
| The study is queued, measured or deleted | `progress`, `measured` |
| A reader gives a verdict | `exams` |
| A destination answers | `outbox` |

`rule` derives from the facts the study's state and the results that should be live. `reconcile` compares
that with what has been sent, and queues the difference.
"""
