export const commandConsole=1
