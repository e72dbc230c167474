"identity:create_application_credential": "!"
