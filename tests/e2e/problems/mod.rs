mod backstop;
mod list;
mod money;
mod processes;
