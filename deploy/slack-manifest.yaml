# Paste this at https://api.slack.com/apps > Create New App > From a manifest. See docs/channels/slack.md.
# As it stands it is for `transport: socket`. For a webhook, change the three lines marked "webhook".
display_information:
  name: Agent-Reach
  description: Looks things up in company systems, and changes them once you confirm.
features:
  bot_user:
    display_name: reach
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:read
      - chat:write
      - files:read
      - files:write
      - im:history
      - im:write
      - reactions:write
      - users:read
      # For a directory, add users:read.email and usergroups:read here, and the event user_change below.
settings:
  socket_mode_enabled: true  # webhook: false
  event_subscriptions:
    # request_url: https://bot.example.com/hooks/acme/slack  # webhook
    bot_events:
      - app_mention
      - message.im
      - app_uninstalled
      - tokens_revoked
  interactivity:
    # request_url: https://bot.example.com/hooks/acme/slack  # webhook
    is_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
