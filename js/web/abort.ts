export const signalOf=1
